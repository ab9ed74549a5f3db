import { InvokeCommand, LambdaClient } from "@aws-sdk/client-lambda";
import { RefusedError } from "../../util/errors.ts";
import { type AwsSession, clientConfig, isDenied, isNamed, whyAwsFailed } from "./session.ts";

export type Invoke = <Result>(name: string, event: object) => Promise<Result>;

/**
 * Returns a function that invokes Lambda functions in a region. An invocation is never retried automatically, and
 * throws RefusedError only if a retry would not help.
 */
export function invokerIn(region: string, session: AwsSession): Invoke {
  const lambda = new LambdaClient({ ...clientConfig(region, session), maxAttempts: 1 });
  return async (FunctionName, event) => {
    const command = new InvokeCommand({ FunctionName, Payload: JSON.stringify(event) });
    const { Payload, FunctionError } = await lambda.send(command, { abortSignal: session.signal }).catch((cause) => {
      if (isNamed(cause, "ResourceNotFoundException"))
        throw new RefusedError(`there is no function ${FunctionName} in ${region}; deploy it first`, { cause });
      const message = `${FunctionName} could not be invoked (${whyAwsFailed(cause, "lambda:InvokeFunction")})`;
      throw new (isDenied(cause) ? RefusedError : Error)(message, { cause });
    });
    const answer = JSON.parse(Payload?.transformToString() || "{}");
    if (FunctionError) throw new Error(`${FunctionName} failed: ${answer.errorMessage}`);
    return answer;
  };
}
