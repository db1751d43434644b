// What each provider has answered in this tab. That a key is set says nothing of whether it works.
import { create } from "zustand";

export const useVerdicts = create<Record<string, "works" | "fails" | undefined>>(() => ({}));

export const judge = (provider: string, verdict?: "works" | "fails") =>
  useVerdicts.setState({ [provider]: verdict });
