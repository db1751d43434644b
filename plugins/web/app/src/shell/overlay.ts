// The one dialog that is open over the whole app, and the phone's drawer.
import type { ReactNode } from "react";
import { create } from "zustand";
import { closeLasting } from "../ui/toasts";

export const useOverlay = create<{ dialog: ReactNode; drawer: boolean }>(() => ({
  dialog: null,
  drawer: false,
}));

export function openDialog(dialog: ReactNode) {
  closeLasting();
  useOverlay.setState({ dialog, drawer: false });
}

export const closeDialog = () => useOverlay.setState({ dialog: null });
export const showDrawer = (drawer: boolean) => useOverlay.setState({ drawer });
