import { Select } from "../shell/controls";
import { Header } from "../shell/Header";
import { t } from "../shell/language";
import { language, theme } from "../shell/preferences";
import { useStore } from "../store";
import { Defaults } from "./Defaults";
import { Keys } from "./Keys";
import { Group, Trouble } from "./parts";
import { ProviderList } from "./ProviderList";
import { Remembered } from "./Remembered";
import { Sections } from "./Sections";
import { Servers } from "./Servers";
import { useSettings } from "./settings";

export function SettingsPage() {
  const settings = useSettings();
  return (
    <>
      <Header title={t("Settings")} />
      <div className="page">
        <div className="column settings">
          {settings.error && <p className="notice bad plain">{settings.error}</p>}
          <Trouble message={settings.trouble} />
          <Defaults settings={settings} />
          <ProviderList settings={settings} />
          <Keys settings={settings} />
          <Servers />
          <Remembered />
          <Appearance />
          <Sections settings={settings} />
        </div>
      </div>
    </>
  );
}

function Appearance() {
  return (
    <Group title={t("Appearance")}>
      <div className="setting">
        <span>{t("Theme")}</span>
        <Select
          label={t("Theme")}
          value={useStore(theme)}
          options={{ system: t("As the system"), light: t("Light"), dark: t("Dark") }}
          onChange={(value) => theme.set(value)}
        />
      </div>
      <div className="setting">
        <span>{t("Language")}</span>
        <Select
          label={t("Language")}
          value={useStore(language)}
          options={{ en: "English", zh: "中文" }}
          onChange={(value) => language.set(value)}
        />
      </div>
    </Group>
  );
}
