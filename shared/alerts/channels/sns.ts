import { PublishCommand, type PublishInput, SNSClient } from "@aws-sdk/client-sns";
import { clientConfig, whyAwsFailed } from "../../providers/aws/session.ts";
import { clip, printable } from "../../util/text.ts";
import { messageJson } from "../json.ts";
import type { Linked } from "../linked.ts";
import { headline, isUrgent } from "../wording.ts";
import { type Channel, DeliveryError } from "./channel.ts";
import { toMail } from "./mail.ts";
import { probeTopic } from "./sns-probe.ts";

const SUBJECT_LIMIT = 99;

/**
 * Each alert is published to SNS twice, as text and as JSON, and the `format` attribute tells the two apart. SNS can
 * carry several bodies in a single message, but it then drops the message's attributes, so that feature is not used.
 */
export function toSns(linked: Linked, format: "text" | "json"): Omit<PublishInput, "TopicArn"> {
  const { message } = linked;
  const attributes = {
    format,
    type: message.type,
    route: message.route,
    scope: message.scope ?? "all",
    urgent: String(isUrgent(message)),
  };
  return {
    Subject: clip(printable(headline(message)), SUBJECT_LIMIT),
    Message: format === "text" ? toMail(linked) : JSON.stringify(messageJson(linked)),
    MessageAttributes: Object.fromEntries(
      Object.entries(attributes).map(([name, StringValue]) => [name, { DataType: "String", StringValue }]),
    ),
  };
}

const clientFor = (topicArn: string): SNSClient =>
  new SNSClient(clientConfig(topicArn.split(":")[3], { timeoutMs: 5000 }));

const explainFailure =
  (permission: string) =>
  (error: unknown): never => {
    throw new DeliveryError("unavailable", whyAwsFailed(error, permission), { cause: error });
  };

const snsChannel = (format: "text" | "json"): Channel => ({
  name: `sns-${format}`,
  addressIn: ({ sns }) => sns,
  async send(linked, TopicArn) {
    await clientFor(TopicArn)
      .send(new PublishCommand({ ...toSns(linked, format), TopicArn }))
      .catch(explainFailure("sns:Publish"));
  },
});

export const SNS_TEXT: Channel = { ...snsChannel("text"), check: { label: "SNS", probe: probeTopic } };
export const SNS_JSON = snsChannel("json");
