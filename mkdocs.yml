site_name: sdopt
exclude_docs: theme/*.py
hooks: [docs/theme/hooks.py]
extra_css: [theme/maths.css]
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
  - index.md
  - From data to answers:
      - command-line.md
      - files.md
      - classifiers.md
      - clustering.md
  - The formulations:
      - formulations/squared.md
      - formulations/double-hinge.md
      - formulations/mmc.md
      - formulations/gmmc.md
      - formulations/kernel-learning.md
      - corrections.md
      - checks.md
  - Modelling and solving:
      - solving.md
      - composition.md
      - bags.md
      - sdp-algorithms.md
      - composed-algorithms.md
      - benchmarking.md
  - Results:
      - performance.md
      - results-bags.md
      - results-clustering.md
  - Reference:
      - api.md
      - architecture.md
