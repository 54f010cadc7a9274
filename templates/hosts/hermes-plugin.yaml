# Written by `awiki hook install`, which replaces this directory; `awiki hook uninstall` removes it.
name: awiki
description: Adds the wiki pages that concern a command, an edit or a failure to the tool's result
provides_hooks:
  - transform_tool_result
