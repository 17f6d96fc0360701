import { Dialog } from "@graphiql/react";
import { type ReactNode, useRef } from "react";

interface Props {
  title: string;
  onClose(): void;
  children: ReactNode;
}

/** A dialog that is open for as long as it is rendered. */
export function Modal({ title, onClose, children }: Props): ReactNode {
  const opener = useRef(document.activeElement as HTMLElement | null);
  return (
    <Dialog open onOpenChange={onClose} restoreFocusRef={opener}>
      <Dialog.Header>{title}</Dialog.Header>
      <Dialog.Body className="modal">{children}</Dialog.Body>
    </Dialog>
  );
}
