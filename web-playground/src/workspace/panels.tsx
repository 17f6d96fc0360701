import type { GraphiQLPlugin } from "@graphiql/react";
import { Boundary } from "../Boundary.tsx";

const guarded = new WeakSet<GraphiQLPlugin>();

/**
 * Puts a side panel in an error boundary as it opens. The plugin is changed in place, because
 * GraphiQL knows its own plugins by identity.
 */
export function guardPanel(plugin: GraphiQLPlugin | null): void {
  if (!plugin || guarded.has(plugin)) return;
  guarded.add(plugin);
  const Content = plugin.content;
  plugin.content = () => (
    <Boundary name={`The ${plugin.title} panel`}>
      <Content />
    </Boundary>
  );
}
