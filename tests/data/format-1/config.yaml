vault_path: "~/wiki"
model:
  timeout: 120
