import { stackAccess } from "../shared/hosts/lambda/credentials.ts";
import { act } from "../shared/jobs/act.ts";
import { checkUp, type DoctorEvent } from "../shared/jobs/doctor.ts";
import { type DrillEvent, serveDrill } from "../shared/jobs/drill.ts";
import { lambda } from "./lambda.ts";

export const handler = lambda(
  "act",
  async (event: DoctorEvent | DrillEvent | object, { deployment: stack, timeLeftMs }) => {
    const deployment = { ...stack, ...stackAccess(stack) };
    if ("doctor" in event) return checkUp(deployment, "actor", false);
    if ("drill" in event) return serveDrill(event, "actor", deployment, timeLeftMs());
    return void (await act(deployment, timeLeftMs()));
  },
);
