import { createHash } from "node:crypto";
import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import type { Resources } from "./cloudformation.ts";

/**
 * Writes a `portable/` folder inside the packaged output, with a CloudFormation template and zip files that any tool
 * can deploy. The Serverless Framework's own template cannot be used that way: it reads the code from an S3 bucket in
 * the same stack, and only the framework knows how to upload to that bucket.
 */
export function writePortable(packaged: string): string {
  const folder = join(packaged, "portable");
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder);
  const template = JSON.parse(readFileSync(join(packaged, "cloudformation-template-update-stack.json"), "utf8"));
  const {
    ServerlessDeploymentBucket: _bucket,
    ServerlessDeploymentBucketPolicy: _policy,
    ...resources
  } = template.Resources as Resources;
  const { ServerlessDeploymentBucketName: _name, ...Outputs } = template.Outputs;

  for (const { Type, Properties } of Object.values(resources)) {
    if (Type !== "AWS::Lambda::Function") continue;
    const name = basename((Properties.Code as { S3Key: string }).S3Key, ".zip");
    const zip = readFileSync(join(packaged, `${name}.zip`));
    // CloudFormation updates a Lambda function's code only when its S3 key changes, so the key includes a hash of the
    // zip file.
    const file = `${name}-${createHash("sha256").update(zip).digest("hex").slice(0, 16)}.zip`;
    writeFileSync(join(folder, file), zip);
    Properties.Code = { S3Bucket: { Ref: "CodeBucket" }, S3Key: { "Fn::Sub": `\${CodePrefix}${file}` } };
  }
  const Parameters = {
    CodeBucket: { Type: "String", Description: "A bucket in the stack's region that holds the zip files." },
    CodePrefix: { Type: "String", Default: "", Description: "The zip files' S3 key prefix, such as pv-auditor/." },
  };
  writeFileSync(
    join(folder, "template.json"),
    JSON.stringify({ ...template, Parameters, Resources: resources, Outputs }, null, 2),
  );
  return folder;
}
