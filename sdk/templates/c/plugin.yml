name: my-plugin
language: c
description: Greets people.

# What it asks its users for. Offering a tool takes no grant.
grants:
  # http: [{origin: "https://api.example.com"}]
  # listen: [tools/pre-execute]
