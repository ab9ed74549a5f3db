import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { EC2 } from "@aws-sdk/client-ec2";
import { STS } from "@aws-sdk/client-sts";
import { daemon, eventually, freePort } from "./tools.ts";

// `moto_server` runs calls on threads with no locks, so one can see another's write half made, as none can in AWS.
const ONE_CALL_AT_A_TIME = `
import sys
from moto.server import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import run_simple
run_simple("127.0.0.1", int(sys.argv[1]), DomainDispatcherApplication(create_backend_app), threaded=False)`;

export async function startMoto() {
  const folder = mkdtempSync(join(tmpdir(), "moto-"));
  const port = await freePort();
  const endpoint = `http://127.0.0.1:${port}`;
  // moto's own AMIs come with about 1,200 snapshots.
  process.env.MOTO_EC2_LOAD_DEFAULT_AMIS = "false";
  const stop = daemon(folder, "python", ["-c", ONE_CALL_AT_A_TIME, port]);
  await eventually(async () => (await fetch(`${endpoint}/moto-api/`)).ok, 120);
  const home = { endpoint, region: "us-east-1", credentials: { accessKeyId: "test", secretAccessKey: "test" } };

  return {
    endpoint,
    home,
    /** moto keeps accounts apart by the role that was assumed. */
    async account(id) {
      const { Credentials } = await new STS(home).assumeRole({
        RoleArn: `arn:aws:iam::${id}:role/test`,
        RoleSessionName: "test",
      });
      const credentials = {
        accessKeyId: Credentials.AccessKeyId,
        secretAccessKey: Credentials.SecretAccessKey,
        sessionToken: Credentials.SessionToken,
      };
      return { credentials, ...(await accountOf(new EC2({ ...home, credentials }))) };
    },
    stop() {
      stop();
      rmSync(folder, { recursive: true, force: true });
    },
  };
}

async function accountOf(ec2) {
  const { Instances } = await ec2.runInstances({
    ImageId: "ami-12345678",
    MinCount: 1,
    MaxCount: 1,
    Placement: { AvailabilityZone: "us-east-1a" },
  });
  const instanceId = Instances[0].InstanceId;
  let devices = 0;
  const disks = async () => (await ec2.describeVolumes({})).Volumes;
  return {
    ec2,
    instanceId,
    disk: async (id) => (await disks()).find(({ VolumeId }) => VolumeId === id),
    snapshotsOf: async (id) =>
      (await ec2.describeSnapshots({ OwnerIds: ["self"] })).Snapshots.filter(({ VolumeId }) => VolumeId === id),

    /** Plays a Scene out for real: its disks here, its objects on `plane`. The scene's ids become moto's. */
    async play(scene, plane) {
      const objects = scene.objects.splice(0);
      for (const disk of scene.disks.splice(0)) {
        const { AvailabilityZone, Size, VolumeType, Iops, Throughput, Tags, Encrypted } = disk;
        const TagSpecifications = [{ ResourceType: "volume", Tags }];
        const { VolumeId } = await ec2.createVolume({
          AvailabilityZone,
          Size,
          VolumeType,
          Iops,
          Throughput,
          Encrypted,
          TagSpecifications,
        });
        if (disk.State === "in-use")
          await ec2.attachVolume({
            VolumeId,
            InstanceId: instanceId,
            Device: `/dev/xvd${String.fromCharCode(102 + devices++)}`,
          });
        for (const { spec } of objects) if (spec?.csi?.volumeHandle === disk.VolumeId) spec.csi.volumeHandle = VolumeId;
        disk.VolumeId = VolumeId;
      }
      for (const { kind, spec } of objects) if (kind === "Node") spec.providerID = `aws:///us-east-1a/${instanceId}`;
      // Volumes first: a claim that finds its volume is bound at once.
      await plane.create(
        ...objects.toSorted((a, b) => Number(b.kind === "PersistentVolume") - Number(a.kind === "PersistentVolume")),
      );
      for (const object of objects)
        if (object.kind === "PersistentVolumeClaim" && object.spec.volumeName) await plane.phaseIs(object, "Bound");
    },
  };
}

/** A StatefulSet that the real controller will run. Its claims are `data-<name>-<ordinal>`. */
export function realStatefulSet(scene, path, replicas, metadata = {}) {
  const labels = { app: path.split("/")[1] };
  const spec = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };
  const template = { metadata: { labels }, spec: { containers: [{ name: "main", image: "app:1" }] } };
  return scene.statefulSet(
    path,
    replicas,
    {
      selector: { matchLabels: labels },
      template,
      podManagementPolicy: "Parallel",
      volumeClaimTemplates: [{ metadata: { name: "data" }, spec }],
    },
    metadata,
  );
}
