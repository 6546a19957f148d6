# promtool test rules alerts.test.yml: each alert is quiet at 30 minutes, and firing at 90.
rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - { series: 'stepherd_workers{job="fleet"}', values: 1x30 stale }
    alert_rule_test:
      - { alertname: StepherdUnreachable, eval_time: 30m }
      - alertname: StepherdUnreachable
        eval_time: 90m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: Prometheus gets no figures from the fleet.
              runbook: docs/runbook.md#stepherdunreachable

  - interval: 1m
    input_series:
      - { series: 'stepherd_queue_depth{job="fleet",agent="refund"}', values: 3x120 }
      - { series: 'stepherd_agent_workers{job="fleet",agent="refund"}', values: 1x30 0x90 }
    alert_rule_test:
      - { alertname: StepherdNoWorker, eval_time: 30m }
      - alertname: StepherdNoWorker
        eval_time: 90m
        exp_alerts:
          - exp_labels: { severity: critical, agent: refund, job: fleet }
            exp_annotations:
              summary: refund has work and no worker.
              runbook: docs/runbook.md#stepherdnoworker

  - interval: 1m
    input_series:
      - { series: 'stepherd_agent_held{job="fleet",agent="refund"}', values: 0x10 1x3 0x15 1x90 }
    alert_rule_test:
      - { alertname: StepherdAgentHeld, eval_time: 30m }
      - alertname: StepherdAgentHeld
        eval_time: 90m
        exp_alerts:
          - exp_labels: { severity: critical, agent: refund, job: fleet }
            exp_annotations:
              summary: refund cannot call its model.
              runbook: docs/runbook.md#stepherdagentheld

  - interval: 1m
    input_series:
      - { series: 'stepherd_queue_oldest_wait_seconds{job="fleet",agent="refund"}', values: 900x120 }
      - { series: 'stepherd_agent_paused{job="fleet",agent="refund"}', values: 1x30 0x90 }
    alert_rule_test:
      - { alertname: StepherdFallingBehind, eval_time: 30m }
      - alertname: StepherdFallingBehind
        eval_time: 90m
        exp_alerts:
          - exp_labels: { severity: warning, agent: refund, job: fleet }
            exp_annotations:
              summary: Steps of refund wait over five minutes for a worker.
              runbook: docs/runbook.md#stepherdfallingbehind

  - interval: 1m
    input_series:
      - { series: 'stepherd_unclaimed_goals{job="fleet"}', values: 0x30 4x90 }
    alert_rule_test:
      - { alertname: StepherdGoalsUnclaimed, eval_time: 30m }
      - alertname: StepherdGoalsUnclaimed
        eval_time: 90m
        exp_alerts:
          - exp_labels: { severity: warning, job: fleet }
            exp_annotations:
              summary: The goals queue is not being emptied.
              runbook: docs/runbook.md#stepherdgoalsunclaimed

  - interval: 1m
    input_series:
      - { series: 'stepherd_dead_letters{job="fleet"}', values: 0x30 2x90 }
    alert_rule_test:
      - { alertname: StepherdDeadLetters, eval_time: 30m }
      - alertname: StepherdDeadLetters
        eval_time: 90m
        exp_alerts:
          - exp_labels: { severity: warning, job: fleet }
            exp_annotations:
              summary: Dead letters wait for a redrive or removal.
              runbook: docs/runbook.md#stepherddeadletters

  - interval: 1m
    input_series:
      - { series: 'stepherd_runs_waiting{job="fleet",agent="refund",reason="approval"}', values: 1x120 }
      - { series: 'stepherd_runs_waiting{job="fleet",agent="refund",reason="batch"}', values: 1x120 }
    alert_rule_test:
      - { alertname: StepherdNeedsPerson, eval_time: 30m }
      - alertname: StepherdNeedsPerson
        eval_time: 90m
        exp_alerts:
          - exp_labels: { severity: warning, agent: refund, reason: approval, job: fleet }
            exp_annotations:
              summary: Runs of refund wait for a person (approval).
              runbook: docs/runbook.md#stepherdneedsperson

  - interval: 1m
    input_series:
      - { series: 'stepherd_tool_calls_total{job="fleet",agent="refund",tool="pay"}', values: 0+10x120 }
      - { series: 'stepherd_tool_errors_total{job="fleet",agent="refund",tool="pay"}', values: 0+1x30 39+9x90 }
    alert_rule_test:
      - { alertname: StepherdToolFailing, eval_time: 30m }
      - alertname: StepherdToolFailing
        eval_time: 90m
        exp_alerts:
          - exp_labels: { severity: warning, agent: refund, tool: pay, job: fleet }
            exp_annotations:
              summary: Most calls to pay fail.
              runbook: docs/runbook.md#stepherdtoolfailing

  - interval: 1m
    input_series:
      - { series: 'stepherd_cost_usd_total{job="fleet",agent="refund",instance="a"}', values: 0+1x120 }
      - { series: 'stepherd_cost_usd_total{job="fleet",agent="refund",instance="b"}', values: 0+1x120 }
    alert_rule_test:
      - { alertname: StepherdHighSpend, eval_time: 30m }
      - alertname: StepherdHighSpend
        eval_time: 90m
        exp_alerts:
          - exp_labels: { severity: warning, job: fleet }
            exp_annotations:
              summary: The last hour cost over $50.
              runbook: docs/runbook.md#stepherdhighspend
