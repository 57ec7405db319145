"""The scoring driver, score normalisation, calibration and fusion."""
