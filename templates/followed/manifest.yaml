# What `awiki refs update` last mirrored into this folder. It rewrites this file.
${fields}
