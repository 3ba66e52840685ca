name: forecast
language: js
description: Tells the weather, to the model and to the web app's clients.
grants:
  provide: ["acme:weather/forecast"]
  http: []
services:
  "acme:weather/forecast": { remote: true }
