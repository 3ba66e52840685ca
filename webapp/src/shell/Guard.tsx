import { Component, type ReactNode } from "react";

/** A page that can't be rendered, as from a log of an odd shape, says so and leaves the rest of the app working. */
export class Guard extends Component<{ children: ReactNode }, { error?: Error }> {
  state: { error?: Error } = {};

  static getDerivedStateFromError = (error: Error) => ({ error });

  render() {
    return this.state.error ? <p className="notice bad">{this.state.error.message}</p> : this.props.children;
  }
}
