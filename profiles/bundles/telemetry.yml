# It does nothing until it is given an endpoint.
- insert:
    - { id: telemetry, name: telemetry }
