import { clientFor } from "./http.ts";

export default clientFor("https:");
