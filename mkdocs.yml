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
  - Play:
      - The rules: rules.md
      - Playing: play.md
      - Agents: agents.md
  - Train:
      - Training: training.md
      - The environment: environment.md
      - Other frameworks: frameworks.md
      - Language models: language.md
  - Score:
      - Tournaments: tournaments.md
      - The grade: grade.md
      - Exploitability: exploitability.md
      - Bluffs and deception: deception.md
      - The benchmark: benchmark.md
      - Results: results.md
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
