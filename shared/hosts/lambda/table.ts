import { DynamoDBClient } from "@aws-sdk/client-dynamodb";
import {
  BatchWriteCommand,
  type BatchWriteCommandInput,
  DeleteCommand,
  DynamoDBDocumentClient,
  GetCommand,
  PutCommand,
  paginateQuery,
  QueryCommand,
  UpdateCommand,
} from "@aws-sdk/lib-dynamodb";
import pMap from "p-map";
import pRetry from "p-retry";
import { clientConfig, isNamed } from "../../providers/aws/session.ts";
import {
  CONTENDED,
  type Cursor,
  type Entry,
  FORMAT,
  type Key,
  type Listed,
  type ListQuery,
  requireKnownFormat,
  type Stored,
  Table,
} from "../../store/table.ts";
import { ConflictError } from "../../util/errors.ts";
import { INDEXES } from "./layout.ts";

type Item = Record<string, unknown>;

const BATCH_SIZE = 25;

function toItem({ key, data, listed, queued, expiresAt }: Entry, revision?: number): Item {
  return {
    ...key,
    format: FORMAT,
    revision,
    data: JSON.stringify(data),
    ...(listed && { ...listed, row: JSON.stringify(listed.row) }),
    ...queued,
    expiresAt: expiresAt && Math.ceil(expiresAt / 1000),
  };
}

function open<Data>(item: Item, attribute = "data"): Data {
  requireKnownFormat({ pk: String(item.pk), sk: String(item.sk) }, Number(item.format));
  return JSON.parse(String(item[attribute]));
}

export class DynamoTable extends Table {
  readonly #client: DynamoDBDocumentClient;
  readonly #name: { TableName: string };

  constructor(name: string, region: string) {
    super();
    const client = new DynamoDBClient(clientConfig(region));
    this.#client = DynamoDBDocumentClient.from(client, { marshallOptions: { removeUndefinedValues: true } });
    this.#name = { TableName: name };
  }

  async read<Data>(key: Key): Promise<Stored<Data> | undefined> {
    const item = await this.#item(key);
    return item && { data: open<Data>(item), revision: Number(item.revision ?? 0) };
  }

  async all<Data>(pk: string): Promise<Data[]> {
    const query = {
      KeyConditionExpression: "pk = :pk",
      ExpressionAttributeValues: { ":pk": pk },
      ConsistentRead: true,
    };
    const found: Data[] = [];
    for await (const { Items = [] } of paginateQuery({ client: this.#client }, { ...this.#name, ...query }))
      for (const item of Items) found.push(open<Data>(item));
    return found;
  }

  async put(entry: Entry): Promise<void> {
    await this.#client.send(new PutCommand({ ...this.#name, Item: toItem(entry) }));
  }

  async replace(entry: Entry, revision: number): Promise<void> {
    const item = toItem(entry, revision + 1);
    const condition =
      revision === 0
        ? { ConditionExpression: "attribute_not_exists(pk)" }
        : { ConditionExpression: "revision = :revision", ExpressionAttributeValues: { ":revision": revision } };
    await this.#client.send(new PutCommand({ ...this.#name, Item: item, ...condition })).catch((error) => {
      throw isNamed(error, "ConditionalCheckFailedException")
        ? new ConflictError(`${entry.key.sk} was saved by another process since it was read`, { cause: error })
        : error;
    });
  }

  async delete(key: Key): Promise<void> {
    await this.#client.send(new DeleteCommand({ ...this.#name, Key: key }));
  }

  async putAll(entries: readonly Entry[]): Promise<void> {
    const batches = Array.from({ length: Math.ceil(entries.length / BATCH_SIZE) }, (_, index) => index * BATCH_SIZE);
    const write = (from: number): Promise<void> => {
      const requests = entries.slice(from, from + BATCH_SIZE).map((entry) => ({ PutRequest: { Item: toItem(entry) } }));
      let RequestItems: BatchWriteCommandInput["RequestItems"] = { [this.#name.TableName]: requests };
      return pRetry(
        async () => {
          RequestItems = (await this.#client.send(new BatchWriteCommand({ RequestItems }))).UnprocessedItems;
          if (Object.keys(RequestItems ?? {}).length > 0)
            throw new ConflictError(
              "DynamoDB left items unprocessed in a batch request, probably because it is throttling",
            );
        },
        { ...CONTENDED, shouldRetry: ({ error }) => error instanceof ConflictError },
      );
    };
    await pMap(batches, write, { concurrency: 4 });
  }

  async addWithin(
    key: Key,
    counters: Record<string, { add: number; limit: number }>,
    expiresAt: number,
  ): Promise<boolean> {
    const entries = Object.entries(counters);
    const values = entries.flatMap(([name, { add, limit }]) => [
      [`:${name}`, add],
      [`:room_${name}`, limit - add],
    ]);
    const command = new UpdateCommand({
      ...this.#name,
      Key: key,
      UpdateExpression: `SET #format = :format, expiresAt = :expiresAt ADD ${entries.map(([name]) => `${name} :${name}`).join(", ")}`,
      ConditionExpression: `attribute_not_exists(pk) OR (${entries.map(([name]) => `${name} <= :room_${name}`).join(" AND ")})`,
      ExpressionAttributeNames: { "#format": "format" },
      ExpressionAttributeValues: {
        ...Object.fromEntries(values),
        ":format": FORMAT,
        ":expiresAt": Math.ceil(expiresAt / 1000),
      },
    });
    return this.#client.send(command).then(
      () => true,
      (error) => (isNamed(error, "ConditionalCheckFailedException") ? false : Promise.reject(error)),
    );
  }

  async counters(key: Key): Promise<Record<string, number | undefined>> {
    return ((await this.#item(key)) ?? {}) as Record<string, number>;
  }

  async *rows<Row>(
    { list, prefix, terms = [], descending }: ListQuery,
    after?: Cursor,
    firstPage = 1000,
  ): AsyncGenerator<Listed<Row>> {
    let start: Item | undefined = after && { ...after, list };
    let limit = firstPage;
    do {
      const page = await this.#client.send(
        new QueryCommand({
          ...this.#name,
          IndexName: INDEXES.lists,
          KeyConditionExpression: `#list = :list${prefix ? " AND begins_with(#order, :prefix)" : ""}`,
          FilterExpression: terms.map((_, index) => `contains(terms, :term${index})`).join(" AND ") || undefined,
          ExpressionAttributeNames: { "#list": "list", ...(prefix && { "#order": "order" }) },
          ExpressionAttributeValues: {
            ":list": list,
            ...(prefix && { ":prefix": prefix }),
            ...Object.fromEntries(terms.map((term, index) => [`:term${index}`, term])),
          },
          ScanIndexForward: !descending,
          ExclusiveStartKey: start,
          Limit: limit,
        }),
      );
      for (const item of page.Items ?? [])
        yield { row: open<Row>(item, "row"), cursor: { pk: item.pk, sk: item.sk, order: item.order } };
      start = page.LastEvaluatedKey;
      // DynamoDB applies the filter after the page limit, so a filter that matches few rows needs many pages. Each page
      // is made larger than the last, to reduce the number of requests.
      limit *= 4;
    } while (start);
  }

  async due(queue: string, by: number): Promise<Key[]> {
    const query = {
      IndexName: INDEXES.queues,
      KeyConditionExpression: "#queue = :queue AND dueAt <= :by",
      ExpressionAttributeNames: { "#queue": "queue" },
      ExpressionAttributeValues: { ":queue": queue, ":by": by },
    };
    const keys: Key[] = [];
    for await (const { Items = [] } of paginateQuery({ client: this.#client }, { ...this.#name, ...query }))
      for (const { pk, sk } of Items) keys.push({ pk, sk });
    return keys;
  }

  async #item(key: Key): Promise<Item | undefined> {
    return (await this.#client.send(new GetCommand({ ...this.#name, Key: key, ConsistentRead: true }))).Item;
  }
}
