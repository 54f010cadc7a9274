# awiki's settings for this vault. `awiki config` lists them all.
${settings}