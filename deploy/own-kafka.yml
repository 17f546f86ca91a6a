# Workers, the server and the dashboards on your own Kafka, with no broker and no simulated traffic:
#
#   docker compose -f docker-compose.yml -f deploy/own-kafka.yml up
#
# Settings come from swing.env beside docker-compose.yml, and none from the simulation. See docs/monitoring.md.
name: swing-own-kafka

x-unused: &unused
  profiles: [simulation]

services:
  kafka: *unused
  topics: *unused
  traffic: *unused

  worker:
    depends_on: !reset {}
    env_file: swing.env
    environment: !override
      SWING_KAFKA_METRICS_HOST: 0.0.0.0

  server:
    depends_on: !reset {}
    env_file: swing.env
    environment: !override
      SWING_SERVE_HOST: 0.0.0.0
