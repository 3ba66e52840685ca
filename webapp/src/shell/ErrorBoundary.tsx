import { Component, type ReactNode } from "react";

/**
 * Shows the error of a page that can't be rendered, such as from a malformed log, and keeps the rest of the app
 * working.
 */
export class ErrorBoundary extends Component<{ children: ReactNode }, { error?: Error }> {
  state: { error?: Error } = {};

  static getDerivedStateFromError = (error: Error) => ({ error });

  render() {
    return this.state.error ? <p className="notice bad">{this.state.error.message}</p> : this.props.children;
  }
}
