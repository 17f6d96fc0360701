/** Internal type. DO NOT USE DIRECTLY. */
type Exact<T extends { [key: string]: unknown }> = { [K in keyof T]: T[K] };
/** Internal type. DO NOT USE DIRECTLY. */
export type Incremental<T> = T | { [P in keyof T]?: P extends ' $fragmentName' | '__typename' ? T[P] : never };
import type { DocumentTypeDecoration } from '@graphql-typed-document-node/core';
/** Who may act; an admin always may. */
export type Access =
  /** Admins alone. */
  | 'ADMIN'
  /** Visitors and members. */
  | 'ANYONE'
  /** Any member. */
  | 'MEMBER'
  /** For read, update and remove: the member whose `sub` is the item's `_owner`. */
  | 'OWNER';

/** What a write did to an item. A subscription tells it as a list with its filter would show it. */
export type ChangeKind =
  /** It is new, or has begun to match. */
  | 'INSERTED'
  /** It is gone, hidden, or no longer matches. */
  | 'REMOVED'
  /** It has changed, and still matches. */
  | 'UPDATED';

/** How text is ordered and compared: in `orderBy`, `gt`, `lt`, `min`, `max` and the order of groups. */
export type Collation =
  /** As a dictionary of the collection's language does. Equality is exact. */
  | 'ALPHABETIC'
  /** By code point. */
  | 'BINARY'
  /** The same order, but `eq`, `in` and UNIQUE ignore letter case. */
  | 'CASELESS';

/** Changes to a collection. */
export type CollectionChanges = {
  /** Stored items get a new field's default. A required field needs one, unless there are no items. */
  addFields?: Array<FieldInput> | null | undefined;
  /** A change that stored items would break is refused, naming such an item. */
  changeFields?: Array<FieldChange> | null | undefined;
  /** How long earlier versions are kept: 0 to 365. A lower number erases the older ones. */
  historyDays?: number | null | undefined;
  /** The whole new list, under the fields' new names. */
  keys?: Array<KeyInput> | null | undefined;
  /** Free text for people. Null clears it. */
  label?: string | null | undefined;
  /** A BCP 47 tag, for order and for stemming. Null clears it. */
  language?: string | null | undefined;
  /** An action that is left out stays as it is. */
  permissions?: PermissionsInput | null | undefined;
  /** The names of fields to drop, with their values. */
  removeFields?: Array<string> | null | undefined;
};

/** A new collection. */
export type CollectionInput = {
  /** Its fields, beside the system's. */
  fields: Array<FieldInput>;
  /** How long an item's earlier versions are kept after any write changes or removes it: 0 to 365. */
  historyDays?: number;
  /** Indexes over several fields. */
  keys?: Array<KeyInput> | null | undefined;
  /** Free text for people. */
  label?: string | null | undefined;
  /** A BCP 47 tag, for order and for stemming. Without one, Unicode's common order and no stemming. */
  language?: string | null | undefined;
  /** Named like a field, and unique in the site whatever its letter case. */
  name: string;
  /** An action that is left out is for admins alone. */
  permissions?: PermissionsInput | null | undefined;
};

/** What a copy does with the items that its source lacks. */
export type CopyMode =
  /** Keeps them: it only adds and changes. */
  | 'MERGE'
  /** Removes them. */
  | 'REPLACE';

/** Which of a site's two sets of items and events. */
export type Database =
  /** What the site's visitors see. */
  | 'LIVE'
  /** For trying things out. Its tokens cannot reach live data. */
  | 'SANDBOX';

/** Changes to a field. What is left out stays as it is; null clears it. */
export type FieldChange = {
  /** How it is ordered and compared. Null gives it the default for a new field. */
  collation?: Collation | null | undefined;
  /** Stored when a later insert leaves the field out. */
  default?: unknown;
  /** The kind of text that it holds. */
  format?: Format | null | undefined;
  /** Whether only admins can change it after the insert. */
  immutable?: boolean | null | undefined;
  /** A new index is filled from the stored items before this returns. */
  index?: IndexKind | null | undefined;
  /** Free text for people. */
  label?: string | null | undefined;
  /** Whether it holds a list. A value becomes a list of one, and back. */
  list?: boolean | null | undefined;
  /** The greatest number, or the greatest length of a string. */
  max?: string | null | undefined;
  /** The least number, or the least length of a string. */
  min?: string | null | undefined;
  /** The field's present name. */
  name: string;
  /** What removing the item referred to does. */
  onRemove?: OnRemove | null | undefined;
  /** The only values allowed: the whole new list. */
  oneOf?: Array<unknown> | null | undefined;
  /** A regular expression that the whole text must match. */
  pattern?: string | null | undefined;
  /** Whether it exists for admins alone. */
  private?: boolean | null | undefined;
  /** Whether only admins write it, and grants that name it. */
  readOnly?: boolean | null | undefined;
  /** For REFERENCE: the collection referred to. The stored ids stay. */
  references?: string | null | undefined;
  /** Its new name. Stored values stay. */
  rename?: string | null | undefined;
  /** Whether every item must have it. */
  required?: boolean | null | undefined;
  /** For REFERENCE: a field added to that collection, listing the items that refer to it. */
  reverse?: string | null | undefined;
  /** Its weight in the collection's search index. */
  searchWeight?: number | null | undefined;
  /**
   * Converts the stored values while the site serves. If one would not convert exactly, nothing changes, and the error
   * names it. Settings that the new type cannot have are dropped.
   */
  type?: FieldType | null | undefined;
};

/** A new field. */
export type FieldInput = {
  /** For STRING: how it is ordered and compared. The default is CASELESS for an EMAIL, and otherwise ALPHABETIC. */
  collation?: Collation | null | undefined;
  /** Stored when an insert leaves the field out. A required field that a role cannot write needs one. */
  default?: unknown;
  /** For STRING: the kind of text that every write is checked against. */
  format?: Format | null | undefined;
  /** After the insert, only admins can change it. */
  immutable?: boolean;
  /** Not for JSON. A list cannot be UNIQUE. */
  index?: IndexKind;
  /** Free text for people, such as a spreadsheet's column header. */
  label?: string | null | undefined;
  /** It holds a list of values. */
  list?: boolean;
  /** The greatest number, or the greatest length of a string. */
  max?: string | null | undefined;
  /** The least number, or the least length of a string. Every write keeps it, `increment` included. */
  min?: string | null | undefined;
  /** A letter, then letters, digits and underscores; 64 at most. `id` is reserved: client caches key on it. */
  name: string;
  /** For REFERENCE: what removing the item referred to does. The default is KEEP. */
  onRemove?: OnRemove | null | undefined;
  /** The only values allowed. Not for JSON. */
  oneOf?: Array<unknown> | null | undefined;
  /** For STRING: a regular expression that the whole text must match. */
  pattern?: string | null | undefined;
  /** Only admins can read, filter, sort, search or group by it. Others can set it only if a grant names it. */
  private?: boolean;
  /** Anyone who can read the item sees it; only admins write it, and grants that name it. */
  readOnly?: boolean;
  /** For REFERENCE: the collection referred to. */
  references?: string | null | undefined;
  /** Every item must have it. */
  required?: boolean;
  /** For REFERENCE: a field added to that collection, listing the items that refer to it. */
  reverse?: string | null | undefined;
  /** For STRING: 1 to 10 puts it in the collection's search index, with this weight. Not for a private field. */
  searchWeight?: number | null | undefined;
  /** What it holds. */
  type: FieldType;
};

/** What a field holds. */
export type FieldType =
  /** A whole number of 64 bits. */
  | 'BIGINT'
  /** True or false. */
  | 'BOOLEAN'
  /** A calendar day. */
  | 'DATE'
  /** A moment, to the millisecond. */
  | 'DATETIME'
  /** An exact decimal, as for money. */
  | 'DECIMAL'
  /** A binary floating-point number. */
  | 'FLOAT'
  /** A whole number of 32 bits. */
  | 'INT'
  /** Any JSON value. */
  | 'JSON'
  /** The id of an item of the collection named in `references`. */
  | 'REFERENCE'
  /** Text. */
  | 'STRING';

/** A kind of text. */
export type Format =
  /** An address such as ann@example.com, with no name beside it. */
  | 'EMAIL'
  /** Markup. It is stored as it is given, and is not made safe to show. `search` sees only its text. */
  | 'HTML'
  /** Words of a to z and 0 to 9, joined by hyphens. */
  | 'SLUG'
  /** An address that starts with http:// or https://. */
  | 'URL';

/**
 * Lets some callers do something to some items. In `where` and `set`, a value may be {claim: "teams"}, a claim of the
 * token by its name or by a JSON pointer; or {now: "-P7D"}, the time of the request plus an ISO 8601 duration. If such a
 * claim is missing or of the wrong type, the grant allows nothing.
 */
export type GrantInput = {
  /** What they may do. To update or remove an item, they must also be able to read it. */
  can: Array<Verb>;
  /** All that a write may give, read-only and private fields too. A private one can only be set. */
  fields?: Array<string> | null | undefined;
  /** Only members whose token's `role` list also has this entry. */
  role?: string | null | undefined;
  /** Values that each insert and update through it stores, whatever the caller gave. */
  set?: unknown;
  /** Whom it is for. */
  to: Access;
  /** A filter that sees all fields and items. It must hold for the stored item, and for the item as a write leaves it. */
  where?: unknown;
};

/** How a field is indexed. */
export type IndexKind =
  /** Filtering or sorting by it reads the whole collection. */
  | 'NONE'
  /** Filtering and sorting by it stay fast as the collection grows. */
  | 'SORTED'
  /** No two items have the same value, and finding one by it is fast. */
  | 'UNIQUE';

/** How long each bucket of a series is, in the site's zone. */
export type Interval =
  /** From midnight. */
  | 'DAY'
  /** Only for a whole metric, with no filter. A day has 23 or 25 when the clocks change. */
  | 'HOUR'
  /** A calendar month. */
  | 'MONTH'
  /** From Monday and numbered as in ISO 8601, unless a `weekStart` says otherwise. */
  | 'WEEK'
  /** A calendar year. */
  | 'YEAR';

/** An index that serves equality on its first fields, and order or a range on the last. */
export type KeyInput = {
  /** Two or three that are neither lists nor JSON. `_owner`, `_createdDate` and `_updatedDate` may be among them. */
  fields: Array<string>;
  /** No two items that have them all may agree in them. */
  unique?: boolean;
};

/** A new metric, or changes to one. */
export type MetricInput = {
  /** Sets of segments that can be filtered and broken down together. */
  combinations?: Array<Array<string>> | null | undefined;
  /** How many months are kept before the current one. Null keeps them all. */
  keepMonths?: number | null | undefined;
  /** The greatest value of an event. */
  maxValue?: string | null | undefined;
  /** The least value of an event. Only admins can send a value to a metric that lacks this or `maxValue`. */
  minValue?: string | null | undefined;
  /** Any text. */
  name: string;
  /** Who may read its figures. ADMIN in a new metric. */
  read?: Access | null | undefined;
  /** Who may record events. ADMIN in a new metric. */
  record?: Access | null | undefined;
  /** What its events can be filtered and broken down by. */
  segments?: Array<string> | null | undefined;
  /** The segments whose values also count their distinct users. */
  usersBy?: Array<string> | null | undefined;
  /** The combinations count distinct users too, so that `users` is known under any filter and breakdown that they serve. */
  usersByCombination?: boolean | null | undefined;
};

/** What removing an item does to those that refer to it. Under any but KEEP, a reference must name an item that exists. */
export type OnRemove =
  /** They are removed too. */
  | 'CASCADE'
  /** They lose the reference. */
  | 'CLEAR'
  /** They stay as they are. */
  | 'KEEP'
  /** The removal is refused with CONFLICT. */
  | 'RESTRICT';

/** Who may do what with a collection's items. An admin may do everything. */
export type PermissionsInput = {
  /** What else is allowed: the whole new list. The levels are tried first, and then these in order. */
  grants?: Array<GrantInput> | null | undefined;
  /** Who may add one. */
  insert?: Access | null | undefined;
  /** Who may get, list, aggregate and follow them. */
  read?: Access | null | undefined;
  /** Who may remove one. */
  remove?: Access | null | undefined;
  /** Who may change one. */
  update?: Access | null | undefined;
  /** A filter on the collection's own fields, such as {draft: {eq: false}}. The four levels are only for these items. */
  visible?: unknown;
};

/** What a token lets its bearer do. */
export type Role =
  /** May do everything within the site. */
  | 'ADMIN'
  /** Someone who has signed in, named by the token's `sub`. */
  | 'MEMBER'
  /** Anyone at all: the token ships in the site's pages. */
  | 'VISITOR';

/** What one segment's value must be. All of its parts must hold, and one that is null or left out does not count. */
export type SegmentCondition = {
  /** One of these. */
  in?: Array<string> | null | undefined;
  /** Whether the event lacks the segment. */
  isNull?: boolean | null | undefined;
  /** None of these. An event without the segment matches. */
  notIn?: Array<string> | null | undefined;
  /** The segment's name. */
  segment: string;
  /** Letter case counts. */
  startsWith?: string | null | undefined;
};

/** How far back a range is moved, to compare it with. */
export type Shift =
  /** As many days, ending the day before `from`. */
  | 'DAYS'
  /** The same dates a month earlier, and whole months for whole months. */
  | 'MONTH'
  /** The same dates a year earlier, and whole months for whole months. */
  | 'YEAR';

/** The users of a metric, under a filter for which it keeps users. */
export type StepInput = {
  /** All of these must hold. */
  filter?: Array<SegmentCondition> | null | undefined;
  /** The metric's name. */
  metric: string;
};

/** What a grant allows. */
export type Verb =
  /** Add items. */
  | 'INSERT'
  /** Get, list, aggregate and follow items. */
  | 'READ'
  /** Remove items. */
  | 'REMOVE'
  /** Change items. */
  | 'UPDATE';

/** Where to send which writes. Each is sent at least once, in order for each item, signed as Standard Webhooks says. */
export type WebhookInput = {
  /** The names of the collections. */
  collections: Array<string>;
  /** Any text of up to 64 characters. */
  name: string;
  /** Which writes. The default is all. */
  on?: Array<ChangeKind> | null | undefined;
  /** A public `https` address. */
  url: string;
};

/** An enum describing what kind of type a given `__Type` is. */
export type __TypeKind =
  /** Indicates this type is a scalar. */
  | 'SCALAR'
  /** Indicates this type is an object. `fields` and `interfaces` are valid fields. */
  | 'OBJECT'
  /** Indicates this type is an interface. `fields`, `interfaces`, and `possibleTypes` are valid fields. */
  | 'INTERFACE'
  /** Indicates this type is a union. `possibleTypes` is a valid field. */
  | 'UNION'
  /** Indicates this type is an enum. `enumValues` is a valid field. */
  | 'ENUM'
  /** Indicates this type is an input object. `inputFields` is a valid field. */
  | 'INPUT_OBJECT'
  /** Indicates this type is a list. `ofType` is a valid field. */
  | 'LIST'
  /** Indicates this type is a non-null. `ofType` is a valid field. */
  | 'NON_NULL';

export type TrafficQueryVariables = Exact<{
  from: string;
  to: string;
  filter: Array<SegmentCondition> | SegmentCondition;
  by: Shift;
  soFar: boolean;
  interval: Interval;
  byDays: boolean;
}>;


export type TrafficQuery = { pageviews: { complete: boolean, total: { count: number, sum: string, avg: number | null, users: number | null }, series: Array<{ label: string, start: string, count: number, sum: string, avg: number | null, users: number | null }>, previous: { complete: boolean, total: { count: number, sum: string, avg: number | null, users: number | null }, series: Array<{ count: number, sum: string, avg: number | null, users: number | null }> }, soFar: { total: { count: number, sum: string, avg: number | null } } } | null, visits: { complete: boolean, bounces: { rows: Array<{ value: string, count: number, series?: Array<{ count: number }> }> } | null, earlier: { bounces: { rows: Array<{ value: string, count: number }> } | null }, total: { count: number, sum: string, avg: number | null, users: number | null }, series: Array<{ label: string, start: string, count: number, sum: string, avg: number | null, users: number | null }>, previous: { complete: boolean, total: { count: number, sum: string, avg: number | null, users: number | null }, series: Array<{ count: number, sum: string, avg: number | null, users: number | null }> }, soFar: { total: { count: number, sum: string, avg: number | null } } } | null };

export type AnyMetricQueryVariables = Exact<{
  name: string;
  from: string;
  to: string;
  filter: Array<SegmentCondition> | SegmentCondition;
  by: Shift;
  soFar: boolean;
  interval: Interval;
}>;


export type AnyMetricQuery = { metric: { complete: boolean, total: { count: number, sum: string, avg: number | null, users: number | null }, series: Array<{ label: string, start: string, count: number, sum: string, avg: number | null, users: number | null }>, previous: { complete: boolean, total: { count: number, sum: string, avg: number | null, users: number | null }, series: Array<{ count: number, sum: string, avg: number | null, users: number | null }> }, soFar: { total: { count: number, sum: string, avg: number | null } } } | null };

export type FiguresFragment = { complete: boolean, total: { count: number, sum: string, avg: number | null, users: number | null }, series: Array<{ label: string, start: string, count: number, sum: string, avg: number | null, users: number | null }>, previous: { complete: boolean, total: { count: number, sum: string, avg: number | null, users: number | null }, series: Array<{ count: number, sum: string, avg: number | null, users: number | null }> }, soFar: { total: { count: number, sum: string, avg: number | null } } };

export type TopQueryVariables = Exact<{
  name: string;
  from: string;
  to: string;
  filter: Array<SegmentCondition> | SegmentCondition;
  segment: string;
  first: number;
}>;


export type TopQuery = { metric: { breakdown: { complete: boolean, distinct: number, rows: Array<{ value: string, count: number, sum: string, users: number | null }> } | null } | null };

export type TotalQueryVariables = Exact<{
  name: string;
  from: string;
  to: string;
  filter: Array<SegmentCondition> | SegmentCondition;
}>;


export type TotalQuery = { metric: { total: { count: number, sum: string, users: number | null } } | null };

export type VisitorsNowQueryVariables = Exact<{ [key: string]: never; }>;


export type VisitorsNowQuery = { visitorsNow: number | null };

export type HasViewsQueryVariables = Exact<{ [key: string]: never; }>;


export type HasViewsQuery = { metric: { total: { count: number } } | null };

export type FunnelQueryVariables = Exact<{
  steps: Array<StepInput> | StepInput;
  from: string;
  to: string;
  withinDays: number;
}>;


export type FunnelQuery = { funnel: Array<{ users: number | null }> | null };

export type RetentionQueryVariables = Exact<{
  start: StepInput;
  from: string;
  to: string;
  interval: Interval;
}>;


export type RetentionQuery = { retention: Array<{ label: string, users: number | null, returned: Array<number | null> }> | null };

export type TrackMutationVariables = Exact<{
  domains: Array<string> | string;
}>;


export type TrackMutation = { trackTraffic: boolean | null };

export type ShapeQueryVariables = Exact<{
  item: string;
  input: string;
  patch: string;
  order: string;
}>;


export type ShapeQuery = { queries: { fields: Array<{ name: string }> | null } | null, mutations: { fields: Array<{ name: string }> | null } | null, item: { fields: Array<{ name: string }> | null } | null, input: { inputFields: Array<{ name: string, type: { kind: __TypeKind, name: string | null, ofType: { name: string | null } | null } }> | null } | null, patch: { inputFields: Array<{ name: string, type: { kind: __TypeKind, name: string | null, ofType: { name: string | null } | null } }> | null } | null, order: { inputFields: Array<{ name: string }> | null } | null };

export type RestoreMutationVariables = Exact<{
  collection: string;
  asOf: string;
  ids: Array<string | number> | string | number;
}>;


export type RestoreMutation = { restoreItems: { restored: number } | null };

export type PublishMutationVariables = Exact<{
  collections: Array<string> | string;
  mode: CopyMode;
  dryRun: boolean;
  overwrite: boolean;
  skipConflicts: boolean;
}>;


export type PublishMutation = { copyItems: { copied: number, removed: number, kept: number, conflicts: Array<string> } | null };

export type FillSandboxMutationVariables = Exact<{
  collections: Array<string> | string;
}>;


export type FillSandboxMutation = { copyItems: { copied: number } | null };

export type DefinitionsQueryVariables = Exact<{ [key: string]: never; }>;


export type DefinitionsQuery = { definitions: unknown };

export type ApplyMutationVariables = Exact<{
  definitions: unknown;
  dryRun: boolean;
  allowRemovals: boolean;
}>;


export type ApplyMutation = { applyDefinitions: { applied: boolean, changes: Array<{ path: string, kind: ChangeKind, problem: string | null }> } | null };

export type CreateCollectionMutationVariables = Exact<{
  input: CollectionInput;
}>;


export type CreateCollectionMutation = { createCollection: { name: string } | null };

export type UpdateCollectionMutationVariables = Exact<{
  name: string;
  changes: CollectionChanges;
}>;


export type UpdateCollectionMutation = { updateCollection: { name: string } | null };

export type RemoveCollectionMutationVariables = Exact<{
  name: string;
}>;


export type RemoveCollectionMutation = { removeCollection: boolean | null };

export type DefineMetricMutationVariables = Exact<{
  input: MetricInput;
}>;


export type DefineMetricMutation = { defineMetric: { name: string } | null };

export type RemoveMetricMutationVariables = Exact<{
  name: string;
}>;


export type RemoveMetricMutation = { removeMetric: boolean | null };

export type WebhooksQueryVariables = Exact<{ [key: string]: never; }>;


export type WebhooksQuery = { webhooks: Array<{ name: string, url: string, collections: Array<string>, on: Array<ChangeKind>, secret: string, pending: number, failed: number, dropped: number, lastError: string | null }> };

export type DefineWebhookMutationVariables = Exact<{
  input: WebhookInput;
}>;


export type DefineWebhookMutation = { defineWebhook: { name: string } | null };

export type RetryWebhookMutationVariables = Exact<{
  name: string;
}>;


export type RetryWebhookMutation = { retryWebhook: { name: string } | null };

export type RemoveWebhookMutationVariables = Exact<{
  name: string;
}>;


export type RemoveWebhookMutation = { removeWebhook: boolean | null };

export type OverviewQueryVariables = Exact<{ [key: string]: never; }>;


export type OverviewQuery = { site: { id: string, database: Database, role: Role, timeZone: string }, collections: Array<{ name: string, label: string | null, draft: boolean, historyDays: number, fields: Array<{ name: string, label: string | null, type: FieldType, list: boolean, required: boolean, private: boolean, readOnly: boolean, default: unknown, min: string | null, max: string | null, format: Format | null, oneOf: Array<unknown> | null, pattern: string | null, references: string | null, onRemove: OnRemove | null, draft: boolean }>, permissions: { read: Access, insert: Access } }>, metrics: Array<{ name: string, segments: Array<string>, combinations: Array<Array<string>>, record: Access, traffic: boolean, draft: boolean }> };

export class TypedDocumentString<TResult, TVariables>
  extends String
  implements DocumentTypeDecoration<TResult, TVariables>
{
  __apiType?: NonNullable<DocumentTypeDecoration<TResult, TVariables>['__apiType']>;
  private value: string;
  public __meta__?: Record<string, any> | undefined;

  constructor(value: string, __meta__?: Record<string, any> | undefined) {
    super(value);
    this.value = value;
    this.__meta__ = __meta__;
  }

  override toString(): string & DocumentTypeDecoration<TResult, TVariables> {
    return this.value;
  }
}
export const FiguresFragmentDoc = new TypedDocumentString(`
    fragment Figures on Metric {
  complete
  total {
    count
    sum
    avg
    users
  }
  series(interval: $interval) {
    label
    start
    count
    sum
    avg
    users
  }
  previous(by: $by) {
    complete
    total {
      count
      sum
      avg
      users
    }
    series(interval: $interval) {
      count
      sum
      avg
      users
    }
  }
  soFar: previous(by: $by, soFar: $soFar) {
    total {
      count
      sum
      avg
    }
  }
}
    `, {"fragmentName":"Figures"}) as unknown as TypedDocumentString<FiguresFragment, unknown>;
export const TrafficDocument = new TypedDocumentString(`
    query Traffic($from: Date!, $to: Date!, $filter: [SegmentCondition!]!, $by: Shift!, $soFar: Boolean!, $interval: Interval!, $byDays: Boolean!) {
  pageviews: metric(name: "pageviews", from: $from, to: $to, filter: $filter) {
    ...Figures
  }
  visits: metric(name: "visits", from: $from, to: $to, filter: $filter) {
    ...Figures
    bounces: breakdown(segment: "bounced") {
      rows {
        value
        count
        series(interval: $interval) @include(if: $byDays) {
          count
        }
      }
    }
    earlier: previous(by: $by) {
      bounces: breakdown(segment: "bounced") {
        rows {
          value
          count
        }
      }
    }
  }
}
    fragment Figures on Metric {
  complete
  total {
    count
    sum
    avg
    users
  }
  series(interval: $interval) {
    label
    start
    count
    sum
    avg
    users
  }
  previous(by: $by) {
    complete
    total {
      count
      sum
      avg
      users
    }
    series(interval: $interval) {
      count
      sum
      avg
      users
    }
  }
  soFar: previous(by: $by, soFar: $soFar) {
    total {
      count
      sum
      avg
    }
  }
}`) as unknown as TypedDocumentString<TrafficQuery, TrafficQueryVariables>;
export const AnyMetricDocument = new TypedDocumentString(`
    query AnyMetric($name: String!, $from: Date!, $to: Date!, $filter: [SegmentCondition!]!, $by: Shift!, $soFar: Boolean!, $interval: Interval!) {
  metric(name: $name, from: $from, to: $to, filter: $filter) {
    ...Figures
  }
}
    fragment Figures on Metric {
  complete
  total {
    count
    sum
    avg
    users
  }
  series(interval: $interval) {
    label
    start
    count
    sum
    avg
    users
  }
  previous(by: $by) {
    complete
    total {
      count
      sum
      avg
      users
    }
    series(interval: $interval) {
      count
      sum
      avg
      users
    }
  }
  soFar: previous(by: $by, soFar: $soFar) {
    total {
      count
      sum
      avg
    }
  }
}`) as unknown as TypedDocumentString<AnyMetricQuery, AnyMetricQueryVariables>;
export const TopDocument = new TypedDocumentString(`
    query Top($name: String!, $from: Date!, $to: Date!, $filter: [SegmentCondition!]!, $segment: String!, $first: Int!) {
  metric(name: $name, from: $from, to: $to, filter: $filter) {
    breakdown(segment: $segment, first: $first) {
      complete
      distinct
      rows {
        value
        count
        sum
        users
      }
    }
  }
}
    `) as unknown as TypedDocumentString<TopQuery, TopQueryVariables>;
export const TotalDocument = new TypedDocumentString(`
    query Total($name: String!, $from: Date!, $to: Date!, $filter: [SegmentCondition!]!) {
  metric(name: $name, from: $from, to: $to, filter: $filter) {
    total {
      count
      sum
      users
    }
  }
}
    `) as unknown as TypedDocumentString<TotalQuery, TotalQueryVariables>;
export const VisitorsNowDocument = new TypedDocumentString(`
    query VisitorsNow {
  visitorsNow
}
    `) as unknown as TypedDocumentString<VisitorsNowQuery, VisitorsNowQueryVariables>;
export const HasViewsDocument = new TypedDocumentString(`
    query HasViews {
  metric(name: "pageviews", from: "1990-01-01") {
    total {
      count
    }
  }
}
    `) as unknown as TypedDocumentString<HasViewsQuery, HasViewsQueryVariables>;
export const FunnelDocument = new TypedDocumentString(`
    query Funnel($steps: [StepInput!]!, $from: Date!, $to: Date!, $withinDays: Int!) {
  funnel(steps: $steps, from: $from, to: $to, withinDays: $withinDays) {
    users
  }
}
    `) as unknown as TypedDocumentString<FunnelQuery, FunnelQueryVariables>;
export const RetentionDocument = new TypedDocumentString(`
    query Retention($start: StepInput!, $from: Date!, $to: Date!, $interval: Interval!) {
  retention(start: $start, from: $from, to: $to, interval: $interval) {
    label
    users
    returned
  }
}
    `) as unknown as TypedDocumentString<RetentionQuery, RetentionQueryVariables>;
export const TrackDocument = new TypedDocumentString(`
    mutation Track($domains: [String!]!) {
  trackTraffic(domains: $domains)
}
    `) as unknown as TypedDocumentString<TrackMutation, TrackMutationVariables>;
export const ShapeDocument = new TypedDocumentString(`
    query Shape($item: String!, $input: String!, $patch: String!, $order: String!) {
  queries: __type(name: "Query") {
    fields {
      name
    }
  }
  mutations: __type(name: "Mutation") {
    fields {
      name
    }
  }
  item: __type(name: $item) {
    fields {
      name
    }
  }
  input: __type(name: $input) {
    inputFields {
      name
      type {
        kind
        name
        ofType {
          name
        }
      }
    }
  }
  patch: __type(name: $patch) {
    inputFields {
      name
      type {
        kind
        name
        ofType {
          name
        }
      }
    }
  }
  order: __type(name: $order) {
    inputFields {
      name
    }
  }
}
    `) as unknown as TypedDocumentString<ShapeQuery, ShapeQueryVariables>;
export const RestoreDocument = new TypedDocumentString(`
    mutation Restore($collection: String!, $asOf: DateTime!, $ids: [ID!]!) {
  restoreItems(collection: $collection, asOf: $asOf, ids: $ids) {
    restored
  }
}
    `) as unknown as TypedDocumentString<RestoreMutation, RestoreMutationVariables>;
export const PublishDocument = new TypedDocumentString(`
    mutation Publish($collections: [String!]!, $mode: CopyMode!, $dryRun: Boolean!, $overwrite: Boolean!, $skipConflicts: Boolean!) {
  copyItems(
    from: SANDBOX
    to: LIVE
    collections: $collections
    mode: $mode
    dryRun: $dryRun
    overwrite: $overwrite
    skipConflicts: $skipConflicts
  ) {
    copied
    removed
    kept
    conflicts
  }
}
    `) as unknown as TypedDocumentString<PublishMutation, PublishMutationVariables>;
export const FillSandboxDocument = new TypedDocumentString(`
    mutation FillSandbox($collections: [String!]!) {
  copyItems(
    from: LIVE
    to: SANDBOX
    collections: $collections
    mode: MERGE
    skipConflicts: true
  ) {
    copied
  }
}
    `) as unknown as TypedDocumentString<FillSandboxMutation, FillSandboxMutationVariables>;
export const DefinitionsDocument = new TypedDocumentString(`
    query Definitions {
  definitions
}
    `) as unknown as TypedDocumentString<DefinitionsQuery, DefinitionsQueryVariables>;
export const ApplyDocument = new TypedDocumentString(`
    mutation Apply($definitions: JSON!, $dryRun: Boolean!, $allowRemovals: Boolean!) {
  applyDefinitions(
    definitions: $definitions
    dryRun: $dryRun
    allowRemovals: $allowRemovals
  ) {
    applied
    changes {
      path
      kind
      problem
    }
  }
}
    `) as unknown as TypedDocumentString<ApplyMutation, ApplyMutationVariables>;
export const CreateCollectionDocument = new TypedDocumentString(`
    mutation CreateCollection($input: CollectionInput!) {
  createCollection(input: $input) {
    name
  }
}
    `) as unknown as TypedDocumentString<CreateCollectionMutation, CreateCollectionMutationVariables>;
export const UpdateCollectionDocument = new TypedDocumentString(`
    mutation UpdateCollection($name: String!, $changes: CollectionChanges!) {
  updateCollection(name: $name, changes: $changes) {
    name
  }
}
    `) as unknown as TypedDocumentString<UpdateCollectionMutation, UpdateCollectionMutationVariables>;
export const RemoveCollectionDocument = new TypedDocumentString(`
    mutation RemoveCollection($name: String!) {
  removeCollection(name: $name)
}
    `) as unknown as TypedDocumentString<RemoveCollectionMutation, RemoveCollectionMutationVariables>;
export const DefineMetricDocument = new TypedDocumentString(`
    mutation DefineMetric($input: MetricInput!) {
  defineMetric(input: $input) {
    name
  }
}
    `) as unknown as TypedDocumentString<DefineMetricMutation, DefineMetricMutationVariables>;
export const RemoveMetricDocument = new TypedDocumentString(`
    mutation RemoveMetric($name: String!) {
  removeMetric(name: $name)
}
    `) as unknown as TypedDocumentString<RemoveMetricMutation, RemoveMetricMutationVariables>;
export const WebhooksDocument = new TypedDocumentString(`
    query Webhooks {
  webhooks {
    name
    url
    collections
    on
    secret
    pending
    failed
    dropped
    lastError
  }
}
    `) as unknown as TypedDocumentString<WebhooksQuery, WebhooksQueryVariables>;
export const DefineWebhookDocument = new TypedDocumentString(`
    mutation DefineWebhook($input: WebhookInput!) {
  defineWebhook(input: $input) {
    name
  }
}
    `) as unknown as TypedDocumentString<DefineWebhookMutation, DefineWebhookMutationVariables>;
export const RetryWebhookDocument = new TypedDocumentString(`
    mutation RetryWebhook($name: String!) {
  retryWebhook(name: $name) {
    name
  }
}
    `) as unknown as TypedDocumentString<RetryWebhookMutation, RetryWebhookMutationVariables>;
export const RemoveWebhookDocument = new TypedDocumentString(`
    mutation RemoveWebhook($name: String!) {
  removeWebhook(name: $name)
}
    `) as unknown as TypedDocumentString<RemoveWebhookMutation, RemoveWebhookMutationVariables>;
export const OverviewDocument = new TypedDocumentString(`
    query Overview {
  site {
    id
    database
    role
    timeZone
  }
  collections {
    name
    label
    draft
    historyDays
    fields {
      name
      label
      type
      list
      required
      private
      readOnly
      default
      min
      max
      format
      oneOf
      pattern
      references
      onRemove
      draft
    }
    permissions {
      read
      insert
    }
  }
  metrics {
    name
    segments
    combinations
    record
    traffic
    draft
  }
}
    `) as unknown as TypedDocumentString<OverviewQuery, OverviewQueryVariables>;