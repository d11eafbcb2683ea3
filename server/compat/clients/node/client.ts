// KafkaJS as a command. src/clients/program.rs defines the verbs.

import { text } from "node:stream/consumers";
import kafkajs, { type Admin, type EachMessagePayload, type Message } from "kafkajs";

const { CompressionTypes, ConfigResourceTypes, Kafka, Partitioners, logLevel } = kafkajs;

const NULL = "NULL";
/** KafkaJS makes one batch of all that it is given, however large. */
const RECORDS_PER_SEND = 100;

const [verb, broker, topic, ...args] = process.argv.slice(2);

function connect(clientId?: string): kafkajs.Kafka {
  return new Kafka({
    brokers: [broker],
    clientId,
    logLevel: logLevel.WARN,
    // Its own logger writes to standard output.
    logCreator: () => (entry) => console.error(entry.log),
  });
}

async function produce(codec: string): Promise<void> {
  const compression = { none: CompressionTypes.None, gzip: CompressionTypes.GZIP }[codec];
  const messages = (await text(process.stdin)).trimEnd().split("\n").map(parse);
  const producer = connect().producer({ createPartitioner: Partitioners.DefaultPartitioner });
  await producer.connect();
  while (messages.length > 0) {
    await producer.send({ topic, compression, messages: messages.splice(0, RECORDS_PER_SEND) });
  }
  await producer.disconnect();
}

async function consume(groupId: string, name: string): Promise<void> {
  // It heartbeats only between fetches.
  const consumer = connect(name).consumer({
    groupId,
    heartbeatInterval: 200,
    maxWaitTimeInMs: 200,
  });
  await consumer.connect();
  await consumer.subscribe({ topics: [topic], fromBeginning: true });
  await consumer.run({ eachMessage: async (payload) => console.log(show(payload)) });
  await text(process.stdin);
  await consumer.disconnect();
}

async function administer(admin: Admin): Promise<void> {
  const resource = { type: ConfigResourceTypes.TOPIC, name: topic };
  switch (verb) {
    case "create": {
      const [partitions, name, value] = args;
      const wanted = { topic, numPartitions: Number(partitions), configEntries: [{ name, value }] };
      if (!(await admin.createTopics({ topics: [wanted], waitForLeaders: false }))) {
        throw new Error("the topic already exists");
      }
      break;
    }
    case "grow":
      await admin.createPartitions({ topicPartitions: [{ topic, count: Number(args[0]) }] });
      break;
    case "configure": {
      const resources = [{ ...resource, configEntries: [{ name: args[0], value: args[1] }] }];
      await admin.alterConfigs({ resources, validateOnly: false });
      break;
    }
    case "describe": {
      const { topics } = await admin.fetchTopicMetadata({ topics: [topic] });
      const { resources } = await admin.describeConfigs({
        resources: [{ ...resource, configNames: args }],
        includeSynonyms: true,
      });
      console.log(`${topics[0].partitions.length} ${resources[0].configEntries[0].configValue}`);
      break;
    }
    case "delete":
      await admin.deleteTopics({ topics: [topic] });
      break;
    default:
      throw new Error(`unknown verb ${verb}`);
  }
}

function parse(line: string): Message {
  const [partition, _offset, key, value, headers] = line.split("\t");
  return {
    partition: Number(partition),
    key: key === NULL ? null : key,
    value: value === NULL ? null : value,
    headers: Object.fromEntries(headers.split(",").map((header) => header.split("="))),
  };
}

function show({ partition, message }: EachMessagePayload): string {
  const headers = Object.entries(message.headers ?? {}).map((header) => header.join("="));
  return [partition, message.offset, message.key ?? NULL, message.value ?? NULL, headers].join(
    "\t",
  );
}

if (verb === "produce") {
  await produce(args[0]);
} else if (verb === "consume") {
  await consume(args[0], args[1]);
} else {
  const admin = connect().admin();
  await admin.connect();
  await administer(admin).finally(() => admin.disconnect());
}
