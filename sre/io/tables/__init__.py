"""Text tables: lists, trials, scores and RTTM."""
