// The part of a site's schema that the workloads use, with Allot's names.
const PRODUCT = `name: String!, sku: String, description: String, category: String, price: Float, stock: Int,
  active: Boolean`;

export const SCHEMA = `
  scalar Date
  scalar DateTime
  scalar Decimal
  scalar Segments

  type Query {
    products_get(id: ID!): Products_Item
    products_list(filter: Products_Filter, orderBy: [Products_Order!], first: Int): Products_Connection!
    metric(name: String!, from: Date, to: Date): Metric
  }
  type Mutation {
    products_insert(item: Products_Input!): Products_Item
    products_insertMany(items: [Products_Input!]!): BulkResult
    brands_insertMany(items: [Brands_Input!]!): BulkResult
    recordEvents(events: [EventInput!]!): RecordResult
  }

  type Brands_Item { name: String! }
  type Products_Item { _id: ID!, ${PRODUCT}, brand: Brands_Item }
  type Products_Connection { nodes: [Products_Item!]!, pageInfo: PageInfo! }
  type PageInfo { hasNextPage: Boolean!, endCursor: String }
  type BulkResult { applied: Int! }
  input Brands_Input { _id: ID, name: String! }
  input Products_Input { _id: ID, ${PRODUCT}, brand: ID }
  input Products_Filter { price: FloatFilter, active: BooleanFilter }
  input FloatFilter { gte: Float }
  input BooleanFilter { eq: Boolean }
  input Products_Order { price: Direction }
  enum Direction { ASC DESC }

  input EventInput { metric: String!, at: DateTime, user: String, value: Decimal, segments: Segments }
  type RecordResult { recorded: Int!, rejected: [Rejection!]! }
  type Rejection { index: Int!, code: String!, message: String! }
  type Metric {
    total: Tally!
    series(interval: Interval): [Tally!]!
    breakdown(segment: String!, first: Int!): Breakdown
  }
  enum Interval { DAY }
  type Breakdown { rows: [Tally!]! }
  type Tally { label: String, value: String, count: Int!, sum: Decimal! }`;

export interface Claims {
  site: string;
  database: string;
}
export interface Context {
  claims: Claims;
}
