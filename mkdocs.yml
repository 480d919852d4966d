site_name: sdopt
exclude_docs: theme/*.py
not_in_nav: gallery/*
hooks: [docs/theme/gallery.py, docs/theme/hooks.py]
extra_css: [theme/site.css]
use_directory_urls: false

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]

markdown_extensions:
  - admonition
  - pymdownx.superfences
  - pymdownx.arithmatex: {generic: true}
  - toc: {permalink: true, toc_depth: 3}

plugins:
  - search
  - markdown-exec: {ansi: off}
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_section_style: list
            docstring_options: {warn_missing_types: false}
            heading_level: 3
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false

validation:
  omitted_files: warn
  anchors: warn

nav:
  - Overview: index.md
  - From data to answers:
      - The command line: command-line.md
      - files.md
      - classifiers.md
      - clustering.md
  - Checking and teaching:
      - checks.md
      - gallery.md
      - corrections.md
  - The formulations:
      - The squared loss: formulations/squared.md
      - The double hinge: formulations/double-hinge.md
      - Any weak labels: formulations/weak-labels.md
      - MMC: formulations/mmc.md
      - Generalised MMC: formulations/gmmc.md
      - Kernel learning: formulations/kernel-learning.md
  - Larger models:
      - composition.md
      - solving.md
      - benchmarking.md
  - Algorithms:
      - For bags: bags.md
      - For clustering: sdp-algorithms.md
      - For composed models: composed-algorithms.md
  - Measurements:
      - performance.md
      - results-bags.md
      - results-clustering.md
  - Reference:
      - API: api.md
      - architecture.md
