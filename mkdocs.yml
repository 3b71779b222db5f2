site_name: Donburiko
site_description: A research environment for bluffing agents
use_directory_urls: false # so that site/index.html works without a server

exclude_docs: "*.py"

theme:
  name: material
  font: false # the pages fetch nothing
  features: [content.code.copy, navigation.sections]

extra_css: [manual.css]

nav:
  - Start: index.md
  - The game:
      - Rules: rules.md
      - Environment: environment.md
      - Playing and replays: play.md
  - Research:
      - Agents: agents.md
      - Language models: language.md
      - Training: training.md
      - Writing a learner: learners.md
      - Ablations: recipe.md
      - Standard baselines: baselines.md
      - Other frameworks: frameworks.md
      - Tournaments: tournaments.md
      - The benchmark: benchmark.md
      - Repeated matches: matches.md
      - Data for offline work: data.md
      - Exact analysis: exact.md
      - Exploitability: exploitability.md
      - Public states and re-solving: subgames.md
      - Deception: deception.md
  - Figures:
      - Leaderboard: leaderboard.md
      - Results: results.md
      - Speed: speed.md
  - Reference:
      - donburiko_env: api/env.md
      - donburiko_agents: api/agents.md
      - donburiko_experiments: api/experiments.md
      - Files: files.md
      - Architecture: architecture.md

validation:
  links:
    not_found: info # some lead out to the repository; tests/test_docs.py checks them all

markdown_extensions:
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [., agents, experiments]
          options:
            docstring_options:
              ignore_init_summary: true
              warnings: false
            docstring_section_style: list
            extensions: [docs/docstrings.py]
            filters: ["!^_", "!^(add|so_far|write_into)$"]
            merge_init_into_class: true
            preload_modules: [donburiko_env]
            separate_signature: true
            show_root_heading: true
            show_root_full_path: true
            show_signature_annotations: true
            show_source: false
