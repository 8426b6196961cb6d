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
      - start/install.md
      - start/first-analysis.md
      - start/raw-file.md
  - Guides:
      - guides/which-model.md
      - guides/best-model.md
      - guides/groups.md
      - guides/conditions.md
      - guides/response-times.md
      - guides/generalization.md
      - guides/retest.md
      - guides/populations.md
      - guides/battery.md
      - guides/planning.md
      - guides/simulation.md
      - guides/better-task.md
      - guides/one-person.md
      - guides/regressors.md
      - guides/own-models.md
      - guides/own-tasks.md
      - guides/r.md
      - guides/pymc.md
      - guides/hbayesdm.md
      - guides/warnings.md
  - Reference:
      - reference/data.md
      - reference/models.md
      - reference/fitting.md
      - reference/criteria.md
      - reference/tasks.md
      - reference/command-line.md
      - reference/results.md
      - reference/report.md
      - reference/cluster.md
      - reference/search.md
      - reference/api.md
      - reference/glossary.md
      - reference/bibliography.md
      - Paradigms:
          - reference/paradigms/gambling.md
          - reference/paradigms/bandit.md
          - reference/paradigms/reversal.md
          - reference/paradigms/selection.md
          - reference/paradigms/go_no_go.md
          - reference/paradigms/two_step.md
          - reference/paradigms/card_sorting.md
          - reference/paradigms/balloons.md
          - reference/paradigms/discounting.md
          - reference/paradigms/risk.md
          - reference/paradigms/play_or_pass.md
          - reference/paradigms/two_choice.md
          - reference/paradigms/detection.md
          - reference/paradigms/aversive_learning.md
          - reference/paradigms/volatile.md
          - reference/paradigms/prediction.md
          - reference/paradigms/happiness.md
          - reference/paradigms/ambiguity.md
          - reference/paradigms/described_gambles.md
          - reference/paradigms/peer_influence.md
          - reference/paradigms/cambridge_gambling.md
          - reference/paradigms/ultimatum.md
          - reference/paradigms/checks.md
          - reference/paradigms/authoring.md
  - Worked analyses:
      - notebooks/research/
  - Course:
      - teaching.md
      - notebooks/teaching/
  - How it works:
      - internals/samplers.md
      - internals/evidence.md
      - internals/predictions.md
      - internals/validation.md
      - internals/replication.md
      - internals/discovery.md
      - internals/performance.md
      - internals/architecture.md
      - internals/manual.md
