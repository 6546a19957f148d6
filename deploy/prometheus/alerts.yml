# Every process reports the whole fleet, so each rule takes `max` over instances. One Prometheus job is one fleet.
groups:
  - name: stepherd
    rules:
      - alert: StepherdUnreachable
        expr: absent(stepherd_workers)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "Prometheus gets no figures from the fleet."
          runbook: docs/runbook.md#stepherdunreachable

      - alert: StepherdNoWorker
        expr: >-
          max by (job, agent) (stepherd_queue_depth) > 0
          and max by (job, agent) (stepherd_agent_workers) == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.agent }} has work and no worker."
          runbook: docs/runbook.md#stepherdnoworker

      - alert: StepherdAgentHeld
        expr: max by (job, agent) (stepherd_agent_held) == 1
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.agent }} cannot call its model."
          runbook: docs/runbook.md#stepherdagentheld

      - alert: StepherdFallingBehind
        expr: >-
          max by (job, agent) (stepherd_queue_oldest_wait_seconds) > 300
          unless on (job, agent) (stepherd_agent_paused == 1 or stepherd_agent_held == 1)
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Steps of {{ $labels.agent }} wait over five minutes for a worker."
          runbook: docs/runbook.md#stepherdfallingbehind

      - alert: StepherdGoalsUnclaimed
        expr: max by (job) (stepherd_unclaimed_goals) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "The goals queue is not being emptied."
          runbook: docs/runbook.md#stepherdgoalsunclaimed

      - alert: StepherdDeadLetters
        expr: max by (job) (stepherd_dead_letters) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Dead letters wait for a redrive or removal."
          runbook: docs/runbook.md#stepherddeadletters

      - alert: StepherdNeedsPerson
        expr: max by (job, agent, reason) (stepherd_runs_waiting{reason=~"approval|outcome_unknown|budget"}) > 0
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: "Runs of {{ $labels.agent }} wait for a person ({{ $labels.reason }})."
          runbook: docs/runbook.md#stepherdneedsperson

      - alert: StepherdToolFailing
        expr: >-
          max by (job, agent, tool) (rate(stepherd_tool_errors_total[10m]))
          / max by (job, agent, tool) (rate(stepherd_tool_calls_total[10m])) > 0.5
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Most calls to {{ $labels.tool }} fail."
          runbook: docs/runbook.md#stepherdtoolfailing

      - alert: StepherdHighSpend
        expr: sum by (job) (max by (job, agent, model) (increase(stepherd_cost_usd_total[1h]))) > 50
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The last hour cost over $50."
          runbook: docs/runbook.md#stepherdhighspend
