# awiki's settings for this vault. `awiki config` lists them all.
vault:
  name: wiki
  version: 1
topics:
  - projects
  - decisions
  - research
  - tools
  - sessions
default_topic: research
auto_context: true
private_folders: [Diary]
tags:
  vocabulary:
    postgres:
      - pg
