// Node loads this before Azurite. A new table gets the rows in BENCHMARK_ROWS/NAME.json, if any.
const fs = require("fs");
const path = require("path");

const { AZURITE_SCRIPT, BENCHMARK_ROWS } = process.env;
const source = path.join(path.dirname(AZURITE_SCRIPT), "table/persistence/LokiTableMetadataStore");
const store = require(source).default.prototype;
const createTable = store.createTable;

store.createTable = async function (context, model) {
  await createTable.call(this, context, model);
  const file = path.join(BENCHMARK_ROWS, `${model.table}.json`);
  if (!fs.existsSync(file)) return;
  // An hour ago, so that the rows do not count as just edited.
  const lastModifiedTime = new Date(Date.now() - 3_600_000).toISOString().replace("Z", "0000Z");
  const eTag = `W/"datetime'${encodeURIComponent(lastModifiedTime)}'"`;
  const rows = JSON.parse(fs.readFileSync(file, "utf8")).map((properties) => {
    const { PartitionKey, RowKey } = properties;
    properties.Timestamp = lastModifiedTime;
    properties["Timestamp@odata.type"] = "Edm.DateTime";
    return { PartitionKey, RowKey, properties, lastModifiedTime, eTag };
  });
  // With `true`, it builds its indexes once and not for each row.
  this.getEntityCollection(model.account, model.table, context).insert(rows, true);
};
