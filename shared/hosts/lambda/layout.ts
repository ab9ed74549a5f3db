import type { CreateTableInput } from "@aws-sdk/client-dynamodb";

export const INDEXES = { lists: "lists", queues: "queues" } as const;

const keySchema = (hash: string, range: string): CreateTableInput["KeySchema"] => [
  { AttributeName: hash, KeyType: "HASH" },
  { AttributeName: range, KeyType: "RANGE" },
];

/**
 * The keys and indexes of the DynamoDB table. The Lambda stack and the local sandbox both create the table from this
 * definition.
 */
export const LAYOUT: Omit<CreateTableInput, "TableName"> = {
  BillingMode: "PAY_PER_REQUEST",
  AttributeDefinitions: [
    ...["pk", "sk", "list", "order", "queue"].map((AttributeName) => ({ AttributeName, AttributeType: "S" as const })),
    { AttributeName: "dueAt", AttributeType: "N" },
  ],
  KeySchema: keySchema("pk", "sk"),
  GlobalSecondaryIndexes: [
    {
      IndexName: INDEXES.lists,
      KeySchema: keySchema("list", "order"),
      Projection: { ProjectionType: "INCLUDE", NonKeyAttributes: ["format", "row", "terms"] },
    },
    { IndexName: INDEXES.queues, KeySchema: keySchema("queue", "dueAt"), Projection: { ProjectionType: "KEYS_ONLY" } },
  ],
};
