import { DecryptCommand, GenerateDataKeyCommand, KMSClient } from "@aws-sdk/client-kms";
import { GetTopicAttributesCommand, SNSClient } from "@aws-sdk/client-sns";
import { clientConfig, whyAwsFailed } from "../../providers/aws/session.ts";
import { plural } from "../../util/text.ts";
import type { ProbeContext } from "./channel.ts";

/** Says whether a message to the topic would reach anyone, or throws with the fix. It publishes nothing. */
export async function probeTopic(
  TopicArn: string,
  { isReliedOn, testsKey }: Omit<ProbeContext, "secrets">,
): Promise<string> {
  const sns = new SNSClient(clientConfig(TopicArn.split(":")[3], { timeoutMs: 5000 }));
  const { Attributes = {} } = await sns.send(new GetTopicAttributesCommand({ TopicArn })).catch((cause) => {
    throw new Error(whyAwsFailed(cause, "sns:GetTopicAttributes"), { cause });
  });
  const [confirmed, pending] = [Attributes.SubscriptionsConfirmed, Attributes.SubscriptionsPending].map((count) =>
    Number(count ?? 0),
  ) as [number, number];
  if (confirmed === 0 && (isReliedOn || pending > 0))
    throw new Error(
      `${TopicArn} has no confirmed subscriber, so its messages reach nobody; ${pending > 0 ? "follow the link in the mail that SNS sent to each address" : "subscribe to it, as alerts.emails does"}`,
    );
  if (Attributes.KmsMasterKeyId && testsKey) await useKey(Attributes.KmsMasterKeyId, TopicArn);
  const subscribers = confirmed > 0 ? plural(confirmed, "confirmed subscriber") : "no subscriber, so it is unused";
  return `${TopicArn}, with ${subscribers}${pending > 0 ? `, and ${pending} yet to confirm` : ""}`;
}

/** Makes the two calls that SNS makes on a publisher's behalf. They change nothing. */
async function useKey(key: string, topicArn: string): Promise<void> {
  // AWS's own key admits its whole account, but only through SNS, so it cannot be tried from here.
  if (key.endsWith("alias/aws/sns")) return;
  const [, partition, , region, account] = topicArn.split(":");
  const name = key.startsWith("alias/") ? key : `key/${key}`;
  const KeyId = key.startsWith("arn:") ? key : `arn:${partition}:kms:${region}:${account}:${name}`;
  const kms = new KMSClient(clientConfig(region, { timeoutMs: 5000 }));
  const use = { KeyId, EncryptionContext: { "aws:sns:topicArn": topicArn } };
  try {
    const { CiphertextBlob } = await kms.send(new GenerateDataKeyCommand({ ...use, KeySpec: "AES_256" }));
    await kms.send(new DecryptCommand({ ...use, CiphertextBlob }));
  } catch (cause) {
    const why = whyAwsFailed(cause, "kms:GenerateDataKey and kms:Decrypt in its policy");
    throw new Error(
      `its key ${KeyId} could not be used (${why}). If the key admits only calls through SNS, test with --send`,
      { cause },
    );
  }
}
