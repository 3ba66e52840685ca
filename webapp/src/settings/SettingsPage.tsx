import { Select } from "../shell/controls";
import { Header } from "../shell/Header";
import { t } from "../shell/language";
import { language, theme } from "../shell/preferences";
import { useStore } from "../store";
import { Keys } from "./Keys";
import { Models } from "./Models";
import { Sections } from "./Sections";

export function SettingsPage() {
  return (
    <>
      <Header title={t("Settings")} />
      <div className="page">
        <div className="column settings">
          <section>
            <h2>{t("Appearance")}</h2>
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
          </section>
          <Models />
          <Keys />
          <Sections />
        </div>
      </div>
    </>
  );
}
