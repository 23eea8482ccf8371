- id: relaxctl-check
  name: Check model shapes
  description: Proves changed models well-shaped, with their options in relaxctl.json.
  entry: relaxctl check --local
  language: system
  files: \.(onnx|relax)$
  require_serial: true
