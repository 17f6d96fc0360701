import { generateKeyPairSync, randomUUID } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { freeAddress, launch, run, temporaryDirectory } from "../processes.ts";

export type Kubectl = (...args: string[]) => Promise<string>;

/** Starts an API server with no nodes: it validates, admits and stores objects, but runs no pod. */
export async function startCluster(): Promise<Kubectl> {
  const directory = temporaryDirectory();
  const file = (name: string, text: string): string => {
    writeFileSync(join(directory, name), text);
    return join(directory, name);
  };
  const [etcd, peer, api] = await Promise.all([freeAddress(), freeAddress(), freeAddress()]);
  const etcdFlags = [
    `--data-dir=${directory}/etcd`,
    `--listen-client-urls=http://${etcd}`,
    `--advertise-client-urls=http://${etcd}`,
    `--listen-peer-urls=http://${peer}`,
    "--unsafe-no-fsync",
  ];
  await launch("etcd", etcdFlags, () => fetch(`http://${etcd}/health`));

  const token = randomUUID();
  const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  const key = file("accounts.pem", privateKey.export({ type: "pkcs1", format: "pem" }).toString());
  const connection = [
    `--kubeconfig=${file("kubeconfig", "")}`,
    `--cache-dir=${directory}/cache`,
    `--server=https://${api}`,
    `--certificate-authority=${directory}/apiserver.crt`,
    `--token=${token}`,
  ];
  const kubectl: Kubectl = (...args) =>
    run("kubectl", [...connection, "--namespace=allot", "--warnings-as-errors", ...args]);
  const apiFlags = [
    `--etcd-servers=http://${etcd}`,
    "--bind-address=127.0.0.1",
    "--advertise-address=127.0.0.1",
    "--endpoint-reconciler-type=none",
    `--secure-port=${api.split(":")[1]}`,
    `--cert-dir=${directory}`,
    `--token-auth-file=${file("tokens.csv", `${token},test,test,system:masters`)}`,
    "--service-cluster-ip-range=10.0.0.0/24",
    "--service-account-issuer=allot",
    `--service-account-key-file=${key}`,
    `--service-account-signing-key-file=${key}`,
  ];
  await launch("kube-apiserver", apiFlags, () => kubectl("get", "--raw=/readyz"));

  // Stand-ins for the definitions of the Prometheus Operator and the Gateway API. They take any fields.
  for (const [group, kind] of [
    ["monitoring.coreos.com", "PodMonitor"],
    ["monitoring.coreos.com", "PrometheusRule"],
    ["gateway.networking.k8s.io", "HTTPRoute"],
  ] as const) {
    const plural = `${kind.toLowerCase()}s`;
    const schema = {
      openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true },
    };
    const definition = {
      apiVersion: "apiextensions.k8s.io/v1",
      kind: "CustomResourceDefinition",
      metadata: {
        name: `${plural}.${group}`,
        annotations: { "api-approved.kubernetes.io": "unapproved, a stand-in" },
      },
      spec: {
        group,
        scope: "Namespaced",
        names: { kind, plural },
        versions: [{ name: "v1", served: true, storage: true, schema }],
      },
    };
    await kubectl("create", "-f", file(`${plural}.json`, JSON.stringify(definition)));
    await kubectl("wait", "--for=condition=Established", `crd/${plural}.${group}`);
  }
  return kubectl;
}
