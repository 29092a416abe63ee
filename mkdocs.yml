site_name: lupi
site_description: Learning with hidden (privileged) information
theme:
  font: false  # Or every page would fetch Google's.
  features: [navigation.sections, navigation.footer, content.code.copy]
extra_css: [theme/manual.css]
extra:
  polyfills: [theme/iframe-worker.js]
markdown_extensions:
  - tables
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
plugins:
  - search
  - offline
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            docstring_options:
              warnings: false
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            separate_signature: true
            show_source: false
            show_bases: false
            inherited_members: true
            merge_init_into_class: true
            filters: ["!^_"]
validation:
  anchors: warn
nav:
  - index.md
  - Guide:
      - tutorial.md
      - compare.md
      - labels.md
      - images.md
      - evaluate.md
      - serving.md
  - Reference:
      - command-line.md
      - errors.md
      - tables.md
      - doubts.md
      - model-format.md
      - scikit-learn.md
      - api.md
      - cluster.md
      - reproducing.md
      - architecture.md
  - Methods:
      - choosing.md
      - methods/auto.md
      - methods/verdict.md
      - methods/labels.md
      - methods/scores.md
      - methods/distillation.md
      - methods/lir-rpr.md
      - methods/rivals.md
      - methods/boosting.md
      - methods/networks.md
  - Figures:
      - figures.md
      - figures/auto.md
      - figures/verdict.md
      - figures/censored.md
      - figures/images.md
      - figures/tables.md
      - figures/growth.md
      - figures/serving.md
      - figures/command-line.md
      - figures/methods.md
      - figures/boosting.md
      - figures/protocols.md
