// The choice of language, each in its own words.
import { t } from "../i18n";
import { Segments } from "../ui/fields";
import { prefer, usePreferences } from "./preferences";

export function LanguageChoice() {
  return (
    <Segments
      label={t("Language")}
      value={usePreferences((preferences) => preferences.language)}
      choices={[
        ["en", "English"],
        ["zh", "中文"],
      ]}
      onPick={(language) => prefer({ language })}
    />
  );
}
