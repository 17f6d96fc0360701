import { Button } from "@graphiql/react";
import { Component, type ReactNode } from "react";

interface Props {
  /** What the message calls the part that failed. */
  name: string;
  /** The children are tried again when this changes. */
  resetKey?: unknown;
  children: ReactNode;
}

/** Shows a failure in place of its children. Without one, React would empty the whole page. */
export class Boundary extends Component<Props, { failure?: string }> {
  state: { failure?: string } = {};

  static getDerivedStateFromError(error: unknown): { failure: string } {
    return { failure: String(error) };
  }

  componentDidUpdate({ resetKey }: Props): void {
    if (this.state.failure && resetKey !== this.props.resetKey) this.reset();
  }

  reset = (): void => this.setState({ failure: undefined });

  render(): ReactNode {
    if (!this.state.failure) return this.props.children;
    return (
      <div className="notice problem" role="alert">
        <span>
          {this.props.name} failed. <code>{this.state.failure}</code>
        </span>
        <Button type="button" onClick={this.reset}>
          Try again
        </Button>
      </div>
    );
  }
}
