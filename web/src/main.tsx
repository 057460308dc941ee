import { startSession } from "./api/session";

startSession();
location.replace("graphiql");
