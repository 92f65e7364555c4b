// A hybrid search with a filter and rules, in typed messages: node search.mjs [TEXT] [INDEX] [ADDRESS]
import grpc from "@grpc/grpc-js";
import protoLoader from "@grpc/proto-loader";

const [text = "quiet fan for a bedroom", index = "catalogue", address = "127.0.0.1:50051"] = process.argv.slice(2);

const contract = `${import.meta.dirname}/../../proto/alphafuse.proto`;
const definition = protoLoader.loadSync(contract, { longs: String, enums: String, defaults: true });
const { Alphafuse } = grpc.loadPackageDefinition(definition).alphafuse.v1;
const client = new Alphafuse(address, grpc.credentials.createInsecure());

const metadata = new grpc.Metadata();
if (process.env.ALPHAFUSE_API_KEY) metadata.set("authorization", `Bearer ${process.env.ALPHAFUSE_API_KEY}`);

const request = {
  index,
  size: 5,
  query: {
    functionScore: {
      query: { hybrid: { text, alpha: 0.5, filter: [{ range: { field: "price", lte: { doubleValue: 150 } } }] } },
      functions: [
        { weight: 1 },
        { weight: 0.2, filter: { term: { field: "in_stock", value: { boolValue: true } } } },
        { weight: 0.05, fieldValueFactor: { field: "review_count", modifier: "MODIFIER_LOG1P", missing: 0 } },
      ],
      scoreMode: "SCORE_MODE_SUM",
    },
  },
};

client.search(request, metadata, { deadline: Date.now() + 10_000 }, (error, response) => {
  client.close();
  if (error) {
    console.error(`${grpc.status[error.code]}: ${error.details}`);
    process.exitCode = 1;
    return;
  }
  console.log(`${response.total} matches`);
  for (const hit of response.hits) console.log(hit.score.toFixed(3), hit.id, JSON.parse(hit.sourceJson).title);
});
