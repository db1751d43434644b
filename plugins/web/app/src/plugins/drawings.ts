// What plugins draw for the session whose chat is open, kept where every part of the page can read it.
import { useEffect, useState } from "react";
import { create } from "zustand";
import { useShallow } from "zustand/react/shallow";
import { useCall } from "../api/calls";
import type { PanelPlace, PanelView } from "../api/types";
import { usePreferences } from "../shell/preferences";

const useDrawings = create(() => ({ views: [] as PanelView[], redraws: 0 }));

export const redraw = () => useDrawings.setState(({ redraws }) => ({ redraws: redraws + 1 }));

const isIn = (place: PanelPlace) => (view: PanelView) =>
  view.place === place && (place === "panel" || view.text !== "");

export const usePlaced = (place: PanelPlace) =>
  useDrawings(useShallow(({ views }) => views.filter(isIn(place))));

/** The text of the first plugin that draws in this place. */
export const useWords = (place: PanelPlace) => useDrawings(({ views }) => views.find(isIn(place))?.text);

/** Keeps the drawings fresh for as long as the calling component is mounted. */
export function useFreshDrawings(session: string, revision: number) {
  const wanted = revision + useDrawings(({ redraws }) => redraws);
  const [asked, setAsked] = useState(wanted);
  const { data, dataUpdatedAt, isFetching } = useCall("session/panels", { session }, { revision: asked });
  // One request is under way at a time, or a slow plugin would never be seen while keys are pressed.
  if (!isFetching && asked !== wanted) setAsked(wanted);

  useEffect(() => {
    useDrawings.setState({ views: data ?? [] });
    const periods = (data ?? []).flatMap(({ everyMs }) => everyMs ?? []);
    if (periods.length === 0 || dataUpdatedAt === 0) return undefined;
    const timer = setTimeout(redraw, Math.min(...periods, 2 ** 31 - 1));
    return () => clearTimeout(timer);
  }, [data, dataUpdatedAt]);
  useEffect(() => () => useDrawings.setState({ views: [] }), []);

  // A theme that the user has chosen wins over a plugin's.
  const theme = useWords("theme");
  const preferences = usePreferences();
  useEffect(() => {
    if (preferences.theme !== "system" || (theme !== "light" && theme !== "dark")) return undefined;
    document.documentElement.dataset.theme = theme;
    return () => void (document.documentElement.dataset.theme = usePreferences.getState().theme);
  }, [preferences, theme]);
}
