vault_path: "~/wiki"
model:
  timeout: 120
  backend: command
  command: "false"
