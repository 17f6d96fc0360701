import { type ReactNode, useEffect, useState } from "react";
import { Choice, type ControlProps } from "./controls.tsx";
import { ENCODINGS, firstForeignWords } from "./encodings.ts";

interface Props extends ControlProps {
  file: File;
  /** Whether the server has refused the file for its encoding. */
  isAsked: boolean;
}

/** Nothing is guessed: each choice shows how it would read some of the file's own words. */
export function EncodingSelect({ file, isAsked, ...control }: Props): ReactNode {
  const [words, setWords] = useState<Uint8Array>();
  useEffect(() => {
    // The names alone will do, and the preview reports a file that cannot be read.
    if (isAsked) firstForeignWords(file).then(setWords, () => undefined);
  }, [file, isAsked]);

  const choices = Object.entries(ENCODINGS).map(([encoding, name]): [string, string] => {
    if (!words || encoding.startsWith("utf-16")) return [encoding, name];
    // As a stream, a character that was cut in half is held back instead of shown as a fault.
    return [encoding, `${new TextDecoder(encoding).decode(words, { stream: true })} · ${name}`];
  });
  return <Choice {...control} name="encoding" label="Encoding" unset="UTF-8" choices={choices} />;
}
