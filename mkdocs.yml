site_name: sre
site_description: Speaker recognition, from audio to calibrated scores
strict: true
use_directory_urls: false  # so that the site opens from the disk
theme:
  name: readthedocs
  highlightjs: false  # it would be fetched from elsewhere
  navigation_depth: 3
extra_css: [docs/site.css]
hooks: [docs/hooks.py]
markdown_extensions:
  - toc: { permalink: true }
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

# Paths start at the root of the repository: see docs/hooks.py.
nav:
  - Start:
      - Overview: README.md
      - docs/tutorial.md
  - Recognise speakers:
      - docs/recognition.md
      - docs/gallery.md
      - docs/diarization.md
      - docs/adaptation.md
      - docs/scoring.md
      - docs/vectors-over-time.md
      - Use sre in a program: docs/library.md
  - Build a system:
      - docs/corpora.md
      - docs/training.md
      - docs/augmentation.md
      - docs/networks.md
      - docs/pretrained.md
      - docs/kaldi.md
      - docs/frontend.md
      - docs/cluster.md
  - Work with scores:
      - docs/evaluation.md
      - docs/diarization-error.md
      - docs/calibration.md
  - Recipes:
      - recipes/librispeech/README.md
      - recipes/voxceleb/README.md
      - recipes/sre12/README.md
      - recipes/ivector-challenge/README.md
      - recipes/pretrained/README.md
      - recipes/diarization/README.md
      - recipes/default-model/README.md
  - How it works:
      - docs/methods/speech.md
      - docs/methods/embedders.md
      - docs/methods/backends.md
      - docs/methods/calibration.md
      - docs/methods/diarization.md
      - docs/architecture.md
  - Measurements:
      - docs/accuracy.md
      - docs/performance.md
      - The scripts: tools/README.md
  - Reference:
      - docs/reference/commands.md
      - docs/reference/settings.md
      - docs/reference/python.md
      - docs/reference/data.md
      - docs/reference/vectors.md
      - docs/reference/trials.md
      - docs/reference/files.md
      - models/README.md
      - CHANGELOG.md
