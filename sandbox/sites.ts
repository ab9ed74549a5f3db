import { NODE_GROUP } from "./stand-ins/azure.ts";
import { PROJECT } from "./stand-ins/google.ts";

/**
 * The cloud and zone of a test cluster, with that cloud's CSI driver, defaults and id formats. The `hex` arguments are
 * sixteen hexadecimal digits.
 */
export interface Site {
  cloud: "aws" | "google" | "azure";
  zone: string;
  driver: string;
  diskType: string;
  className: string;
  machineId(hex: string): string;
  providerId(machineId: string): string;
  diskId(hex: string): string;
}

export const inAws = (zone = "us-east-1a"): Site => ({
  cloud: "aws",
  zone,
  driver: "ebs.csi.aws.com",
  diskType: "gp3",
  className: "gp3",
  machineId: (hex) => `i-0${hex}`,
  providerId: (id) => `aws:///${zone}/${id}`,
  diskId: (hex) => `vol-0${hex}`,
});

export const IN_GOOGLE: Site = {
  cloud: "google",
  zone: "us-central1-a",
  driver: "pd.csi.storage.gke.io",
  diskType: "pd-balanced",
  className: "standard-rwo",
  machineId: (hex) => `projects/${PROJECT}/zones/us-central1-a/instances/gke-${hex}`,
  providerId: (id) => id.replace(/^projects\/(.*)\/zones\/(.*)\/instances/, "gce://$1/$2"),
  diskId: (hex) => `projects/${PROJECT}/zones/us-central1-a/disks/pvc-${hex}`,
};

export const IN_AZURE: Site = {
  cloud: "azure",
  zone: "westeurope-1",
  driver: "disk.csi.azure.com",
  diskType: "Premium_LRS",
  className: "managed-csi",
  machineId: (hex) => `${NODE_GROUP}/providers/microsoft.compute/virtualmachinescalesets/aks-${hex}/virtualmachines/0`,
  providerId: (id) => `azure://${id}`,
  diskId: (hex) => `${NODE_GROUP}/providers/microsoft.compute/disks/pvc-${hex}`,
};
