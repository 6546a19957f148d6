import { execFileSync } from 'node:child_process';
import { Deployment } from 'kubernetes-models/apps/v1';
import { PodDisruptionBudget } from 'kubernetes-models/policy/v1';
import { ConfigMap, Service } from 'kubernetes-models/v1';
import { expect, test } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { needProgram } from '../support/programs.ts';

function render(context) {
  const text = execFileSync(needProgram('kubectl', context), ['kustomize', 'deploy/kubernetes'], { encoding: 'utf8' });
  const objects = parseAllDocuments(text).map((document) => document.toJS());
  return Object.fromEntries(objects.map(({ kind }) => [kind, objects.filter((object) => object.kind === kind)]));
}

test("the manifests render, and fit Kubernetes' schemas", (context) => {
  const { ScaledObject: _, ...kinds } = render(context);
  const models = { ConfigMap, Deployment, PodDisruptionBudget, Service };
  expect(Object.keys(kinds).sort()).toEqual(Object.keys(models));
  for (const object of Object.values(kinds).flat()) new models[object.kind](object).validate();
});

test('each pod has a budget and is probed on its port, and a worker has time to drain', (context) => {
  const kinds = render(context);
  const [{ data, metadata }] = kinds.ConfigMap;
  const [server, worker] = kinds.Deployment;
  for (const { template } of [server.spec, worker.spec]) {
    expect(kinds.PodDisruptionBudget.map(({ spec }) => spec.selector.matchLabels)).toContainEqual(
      template.metadata.labels,
    );
    expect(template.spec.containers[0]).toMatchObject({
      envFrom: expect.arrayContaining([{ configMapRef: { name: metadata.name } }]),
      ports: [{ name: 'http', containerPort: Number(data.PORT) }],
      readinessProbe: { httpGet: { path: '/readyz', port: 'http' } },
      livenessProbe: { httpGet: { path: '/healthz', port: 'http' } },
    });
  }
  expect(kinds.Service[0].spec.selector).toEqual(server.spec.template.metadata.labels);
  expect(kinds.ScaledObject[0].spec.scaleTargetRef.name).toBe(worker.metadata.name);
  const defaultToolTimeoutMs = 30_000;
  expect(worker.spec.template.spec.terminationGracePeriodSeconds * 1000).toBeGreaterThan(
    Number(data.STEPHERD_GRACE_MS) + defaultToolTimeoutMs,
  );
});
