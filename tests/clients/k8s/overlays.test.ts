import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { copyFileSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { BINARY, post, ROOT, startMongod } from "../allot.ts";
import { eventually, freeAddress, launch, run, temporaryDirectory } from "../processes.ts";
import { startCluster } from "./cluster.ts";

interface Container {
  args: string[];
  env: {
    name: string;
    value?: string;
    valueFrom?: { secretKeyRef: { name: string; key: string } };
  }[];
  ports: { name: string; containerPort: number }[];
  livenessProbe: Probe;
  readinessProbe: Probe;
}
interface Probe {
  httpGet: { path: string; port: string };
}
interface Rules {
  groups: { rules: { expr: string }[] }[];
}

const OVERLAYS = join(ROOT, "k8s/overlays");
const [kubectl, mongodb] = await Promise.all([startCluster(), startMongod()]);
const get = async <T>(object: string, path: string): Promise<T> =>
  JSON.parse(await kubectl("get", object, `--output=jsonpath={${path}}`));
const apply = (overlay: string) =>
  kubectl("apply", "--validate=strict", "-k", join(OVERLAYS, overlay));

/** The Secret that docs/deploying.md asks for. */
const secret: Record<string, string> = {
  "mongodb-uri": mongodb,
  "jwt-secret": randomBytes(32).toString("hex"),
  "operator-secret": randomBytes(32).toString("hex"),
};

/** Runs the stored Deployment's container, its ports moved to loopback, until both of its probes pass. */
async function runPod() {
  const container = await get<Container>("deployment/allot", ".spec.template.spec.containers[0]");
  const [addresses, urls] = [new Map<string, string>(), new Map<string, string>()];
  for (const { name, containerPort } of container.ports) {
    const address = await freeAddress();
    addresses.set(`0.0.0.0:${containerPort}`, address);
    urls.set(name, `http://${address}`);
  }
  const help = await run(BINARY, [...container.args, "--help"]);
  const variables = container.env.map(({ name, value = "", valueFrom }) => {
    assert.match(help, new RegExp(`env:\\s+${name}\\b`));
    assert.equal(valueFrom?.secretKeyRef.name ?? "allot", "allot");
    const given = valueFrom ? secret[valueFrom.secretKeyRef.key] : value;
    const local = value.startsWith("mongodb://") ? mongodb : (addresses.get(value) ?? given);
    assert.ok(local && !local.includes("0.0.0.0"), `${name} has no value, or no declared port`);
    return `${name}=${local}`;
  });
  await launch("env", [...variables, BINARY, ...container.args], async () => {
    for (const { httpGet } of [container.livenessProbe, container.readinessProbe]) {
      assert.equal((await fetch(`${urls.get(httpGet.port)}${httpGet.path}`)).status, 200);
    }
  });
  const urlOf = async (service: string) =>
    urls.get(
      (await get<{ targetPort: string }>(`service/${service}`, ".spec.ports[0]")).targetPort,
    ) ?? "";
  return { site: await urlOf("allot"), operator: await urlOf("allot-operator") };
}

for (const overlay of readdirSync(OVERLAYS)) {
  test(`${overlay} applies with no warning, and its pod serves behind the right Services`, async () => {
    await kubectl("delete", "deployment/allot", "--ignore-not-found");
    await apply(overlay);

    const pod = await runPod();

    const sign = (key: string, ...claims: string[]) =>
      run(BINARY, ["token", `--jwt-secret=${secret[key]}`, ...claims]);
    const operator = await sign("operator-secret", "--role=operator");
    const create = `mutation { createSite(input: { id: "${overlay}" }) { id } }`;
    assert.equal(
      (await post(pod.site, operator, create)).errors?.[0]?.extensions.code,
      "FORBIDDEN",
    );
    assert.equal((await post(pod.operator, operator, create)).errors, undefined);
    const visitor = await sign("jwt-secret", "--role=visitor", `--site=${overlay}`);
    assert.deepEqual((await post(pod.site, visitor, "{ site { id } }")).data, {
      site: { id: overlay },
    });
  });
}

test("a pod requests all the disk that its uploads may take", async () => {
  for (const overlay of ["production", "trial"]) {
    await apply(overlay);

    const pod = await get<{
      containers: { resources: { requests: Record<string, string> } }[];
      volumes: { emptyDir: { sizeLimit: string } }[];
    }>("deployment/allot", ".spec.template.spec");

    const requested = pod.containers[0]?.resources.requests["ephemeral-storage"];
    assert.ok(requested);
    assert.equal(requested, pod.volumes[0]?.emptyDir.sizeLimit);
  }
});

test("the route leads to the site's Service alone", async () => {
  await apply("production");

  const backends = await get("httproute/allot", ".spec.rules[*].backendRefs");

  const { port } = await get<{ port: number }>("service/allot", ".spec.ports[0]");
  assert.deepEqual(backends, [{ name: "allot", port }]);
});

test("the namespace objects to a pod that is not restricted", async () => {
  await apply("production");

  await assert.rejects(kubectl("create", "deployment", "plain", "--image=allot"), /PodSecurity/);
});

test("the alerts name metrics that the server has, and fire when they should", async () => {
  await apply("monitored");
  const rules = await get<Rules>("prometheusrule/allot", ".spec");
  const { operator } = await runPod();

  const named = rules.groups.flatMap(({ rules }) =>
    rules.flatMap(({ expr }) => expr.match(/allot_\w+/g)),
  );
  // A scrape leaves out the catalog's figures if MongoDB is slow to give them.
  await eventually(async () => {
    const metrics = await (await fetch(`${operator}/metrics`)).text();
    const missing = named.filter((name) => !new RegExp(`^${name}[ {]`, "m").test(metrics));
    assert.deepEqual(missing, []);
  });
  const cwd = temporaryDirectory();
  writeFileSync(join(cwd, "rules.json"), JSON.stringify(rules));
  copyFileSync(join(import.meta.dirname, "alerts.test.yaml"), join(cwd, "alerts.test.yaml"));
  await run("promtool", ["check", "rules", "rules.json"], { cwd });
  await run("promtool", ["test", "rules", "alerts.test.yaml"], { cwd });
});
