// The one dialog that is open over the whole app, and the phone's drawer.
import type { ReactNode } from "react";
import { create } from "zustand";

export const useOverlay = create<{ dialog: ReactNode; drawer: boolean }>(() => ({
  dialog: null,
  drawer: false,
}));

export const openDialog = (dialog: ReactNode) => useOverlay.setState({ dialog, drawer: false });
export const closeDialog = () => useOverlay.setState({ dialog: null });
export const showDrawer = (drawer: boolean) => useOverlay.setState({ drawer });
