site_name: bayes_dl
site_description: Bayesian models of learning and choice, trial by trial
theme:
  name: readthedocs
  highlightjs: false
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            heading_level: 3
            docstring_section_style: list
            docstring_options: { warn_missing_types: false }
            filters: ["!^_"]
markdown_extensions:
  - pymdownx.arithmatex: { generic: true }
extra_javascript:
  - https://cdn.jsdelivr.net/npm/mathjax@3/es5/tex-chtml.js
validation:
  omitted_files: warn
  anchors: warn
nav:
  - index.md
  - install.md
  - data.md
  - models.md
  - Paradigms:
      - paradigms/bandit.md
      - paradigms/reversal.md
      - paradigms/selection.md
      - paradigms/go_no_go.md
      - paradigms/two_step.md
      - paradigms/card_sorting.md
      - paradigms/balloons.md
      - paradigms/discounting.md
      - paradigms/risk.md
      - paradigms/play_or_pass.md
  - fitting.md
  - criteria.md
  - generalization.md
  - simulation.md
  - groups.md
  - battery.md
  - own-models.md
  - pymc.md
  - command-line.md
  - results.md
  - report.md
  - cluster.md
  - hbayesdm.md
  - teaching.md
  - api.md
  - samplers.md
  - validation.md
  - replication.md
  - performance.md
  - architecture.md
