import type { ChannelSettings } from "../../config/channels.ts";
import type { Secrets } from "../../config/secrets.ts";
import type { Linked } from "../linked.ts";

/** One way to send a message. */
export interface Channel {
  /** The name is stored in each outbox entry, so it must never change. */
  name: string;
  /** Where a route's messages go on this channel, if anywhere. It is logged, so it is never a secret itself. */
  addressIn(route: ChannelSettings): string | undefined;
  /** `mayRepeat` says that an earlier try got no answer. Throws DeliveryError. */
  send(linked: Linked, address: string, context: { secrets: Secrets; mayRepeat?: boolean }): Promise<void>;
  /** How `doctor` tests the channel. If several channels share an address, only one of them has a check. */
  check?: {
    label: string;
    /** Describes the address's state, or throws an error that gives the fix. It posts no message. */
    probe(address: string, context: ProbeContext): Promise<string>;
  };
}

export interface ProbeContext {
  secrets: Secrets;
  /**
   * False for the default topic that the stack always makes, when alerts also go elsewhere and nobody needs to
   * subscribe to it.
   */
  isReliedOn: boolean;
  /** Whether to try the channel's encryption key. A test message that was accepted has tried it already. */
  testsKey: boolean;
}

/**
 * - `rejected`: the channel finds fault with this one message.
 * - `rate-limited`: it asks for a pause.
 * - `unanswered`: the message went out and no answer came, so it may have arrived.
 * - `unavailable`: the channel is down or refuses us.
 */
export type DeliveryFailure = "rejected" | "rate-limited" | "unanswered" | "unavailable";

export class DeliveryError extends Error {
  override name = "DeliveryError";
  readonly failure: DeliveryFailure;

  constructor(failure: DeliveryFailure, message: string, options?: ErrorOptions) {
    super(message, options);
    this.failure = failure;
  }
}

export const failedAs = (error: unknown, failure: DeliveryFailure): boolean =>
  error instanceof DeliveryError && error.failure === failure;
