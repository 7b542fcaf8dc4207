import { Component, type ReactNode } from "react";

/** Keeps the navigation when a screen cannot be drawn, and says so in place of a blank page. */
export class Crash extends Component<{ children: ReactNode }, { error?: Error }> {
  override state: { error?: Error } = {};

  static getDerivedStateFromError(error: Error) {
    return { error };
  }

  override render() {
    if (!this.state.error) return this.props.children;
    return (
      <p className="notice failure" role="alert">
        <strong>This screen could not be drawn.</strong> The commands of pgwitness show the same evidence.
        Please report this: {this.state.error.message}
      </p>
    );
  }
}
