import type { ChannelSettings } from "../../config/channels.ts";
import type { Secrets } from "../../config/secrets.ts";
import type { Linked } from "../linked.ts";

/** One way to send a message. */
export interface Channel {
  /** The name is stored in each outbox entry, so it must never change. */
  name: string;
  /**
   * The address that a route has on this channel, if any. The address is logged, so it may refer to a secret but must
   * never contain one.
   */
  addressIn(route: ChannelSettings): string | undefined;
  /**
   * Sends a message, or throws DeliveryError. `mayRepeat` is true if an earlier attempt got no response, so the
   * recipient may already have the message.
   */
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
   * Whether alerts depend on this address. False for the stack's default SNS topic when alerts also go to another
   * channel, since that topic then needs no subscriber.
   */
  isReliedOn: boolean;
  /** Whether to test the channel's encryption key. There is no need to if the channel has accepted a test message. */
  testsKey: boolean;
}

/**
 * - `rejected`: the channel refuses this one message, for example because it is too large.
 * - `rate-limited`: the channel asks for a pause.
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
