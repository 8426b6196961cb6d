site_name: bayes_dl
site_description: Bayesian models of learning and choice, trial by trial
use_directory_urls: false
theme:
  name: material
  font: false
  palette: { primary: blue grey, accent: blue }
  icon: { logo: material/cards-outline }
  features:
    - content.code.copy
    - navigation.footer
    - navigation.sections
    - navigation.tabs
    - search.highlight
extra_css: [theme/style.css]
hooks: [docs/theme/equations.py, docs/theme/notebooks.py]
exclude_docs: |
  theme/*.py
  __pycache__/
plugins:
  - search:
      pipeline: [stemmer, stopWordFilter, trimmer]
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
  - md_in_html
  - pymdownx.arithmatex: { generic: true }
  - pymdownx.highlight: { pygments_lang_class: true }
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }
validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn
nav:
  - Start:
      - index.md
      - install.md
      - first-analysis.md
  - Guides:
      - which-model.md
      - groups.md
      - generalization.md
      - retest.md
      - populations.md
      - battery.md
      - planning.md
      - simulation.md
      - better-task.md
      - one-person.md
      - regressors.md
      - own-models.md
      - own-tasks.md
      - pymc.md
      - hbayesdm.md
      - warnings.md
  - Reference:
      - data.md
      - models.md
      - fitting.md
      - criteria.md
      - tasks.md
      - command-line.md
      - results.md
      - report.md
      - cluster.md
      - api.md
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
  - Worked analyses:
      - notebooks/research/
  - Course:
      - teaching.md
      - notebooks/teaching/
  - How it works:
      - samplers.md
      - evidence.md
      - predictions.md
      - validation.md
      - replication.md
      - performance.md
      - architecture.md
      - manual.md
