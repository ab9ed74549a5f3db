import { expect, test } from "vitest";
import { withDisk } from "../../shared/providers/aws/volumes.ts";

test.each([
  ["vol-0a1", "vol-0b2"],
  ["VOL-0A1", "vol-0b2"],
  ["aws:///vol-0a1", "aws:///vol-0b2"],
  ["aws://us-east-1a/VOL-0A1", "aws://us-east-1a/vol-0b2"],
])("a restored in-tree PV that had the id %s gets %s", (volumeID, expected) => {
  expect(withDisk({ awsElasticBlockStore: { volumeID } }, "vol-0b2").awsElasticBlockStore.volumeID).toBe(expected);
});
